// The two ways to get a request answered: by the daemon, or by a node of our own.
#pragma once

#include "common/json.hpp"
#include "daemon/cli/arguments.hpp"
#include "daemon/service/node.hpp"

namespace gpucanary::cli {

using OnProgress = std::function<void(const Json&)>;

/// Throws control::Unreachable. During a check, Ctrl-C cancels it and still waits for the answer.
Json ask_daemon(const Arguments& arguments, const Json& request, const OnProgress& on_progress = {});
/// Through the daemon where one runs and the arguments ask for no other GPUs or config, and else on our own.
/// A socket that was named must have a daemon.
Json ask_daemon_or_own_node(const Arguments& arguments, const Json& request, const OnProgress& on_progress = {});

service::NodeOptions node_options(const Arguments& arguments);

}  // namespace gpucanary::cli
