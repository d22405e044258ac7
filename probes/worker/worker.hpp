#pragma once

#include "probes/worker/job.hpp"

namespace gpucanary::worker {

/// Serves the request on standard input, and ends the process.
[[noreturn]] void serve(VerifyHook hook = nullptr);

}  // namespace gpucanary::worker
