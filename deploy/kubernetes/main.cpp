// gpucanary-pod-resources: holds the GPUs that the kubelet has given to pods.
#include <spdlog/spdlog.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <optional>
#include <thread>
#include <utility>

#include "common/quantity.hpp"
#include "common/text.hpp"
#include "daemon/control/client.hpp"
#include "deploy/kubernetes/holds.hpp"
#include "deploy/kubernetes/kubelet.hpp"

namespace gpucanary::kubernetes {
namespace {

/// Also bounds how long a GPU that the daemon discovers after the others goes without its hold.
constexpr std::chrono::seconds kRenewal{10};

/// Runs a step again and again, and logs a failure once for as long as it lasts.
class Retrier {
 public:
  explicit Retrier(std::string peer) : peer_(std::move(peer)) {}

  void attempt(const std::function<void()>& step) {
    try {
      step();
      if (std::exchange(failing_, false)) spdlog::info("The {} answers again", peer_);
    } catch (const std::exception& error) {
      if (!std::exchange(failing_, true)) spdlog::warn("{}; trying again", printable(error.what()));
    }
  }

 private:
  std::string peer_;
  bool failing_ = false;
};

/// False while the daemon knows no GPU, and so has none to hold.
bool tell_daemon(const std::string& socket, const Allocations& allocations) {
  const auto ask = [&](const Json& request) { return control::Client(socket, std::chrono::seconds(5)).ask(request); };
  const Json status = ask({{"command", "status"}, {"brief", true}});
  const Json& gpus = status.at("status").at("gpus");
  for (const Json& request : plan_holds(allocations, gpus)) {
    // One refusal must not cost the other pods their holds.
    if (const Json answer = ask(request); answer.at("ok") != true) {
      spdlog::warn("The daemon refused {}: {}", to_line(request), to_line(answer.at("error")));
    }
  }
  return !gpus.empty();
}

[[noreturn]] void follow(Kubelet kubelet, const std::string& socket, Duration interval) {
  Retrier listing("kubelet");
  Retrier telling("daemon");
  // Containers outlive the kubelet, so its last answer stands while it is down. Before the first, we change nothing.
  std::optional<Allocations> allocations;
  std::optional<Allocations> told;
  std::chrono::steady_clock::time_point renew_at;
  for (;; std::this_thread::sleep_for(interval)) {
    listing.attempt([&] { allocations = kubelet.allocations(); });
    const auto now = std::chrono::steady_clock::now();
    if (!allocations || (allocations == told && now < renew_at)) continue;
    told.reset();
    telling.attempt([&] {
      // Its first round follows the discovery at once, so these holds cannot wait for a renewal.
      if (!tell_daemon(socket, *allocations) && !allocations->empty()) return;
      told = allocations;
      renew_at = now + kRenewal;
    });
  }
}

int run(int count, char** words) {
  std::string kubelet_socket = "/var/lib/kubelet/pod-resources/kubelet.sock";
  std::string socket(control::kUsualSocket);
  // The kubelet sends no events, and allows all its clients together 100 requests a second. This takes a tenth.
  Duration interval = std::chrono::milliseconds(100);
  CLI::App program("Holds the GPUs that the kubelet has given to pods.");
  program.add_option("--kubelet-socket", kubelet_socket, "The pod-resources API")->capture_default_str();
  program.add_option("--socket", socket, "The daemon's control socket")->capture_default_str();
  const auto set_interval = [&interval](const std::string& text) {
    interval = parse_duration(text).value_or(Duration{});
    if (interval < std::chrono::milliseconds(50) || interval > kRenewal) {
      throw CLI::ValidationError("--interval", "expected a duration from 50ms to 10s");
    }
  };
  program.add_option_function<std::string>("--interval", set_interval, "How often to ask the kubelet (default 100ms)");
  try {
    program.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : 2;
  }
  // As a container's first process it would ignore these. Its holds outlive it, so there is nothing to finish.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { std::_Exit(0); });
  follow(Kubelet(kubelet_socket), socket, interval);
}

}  // namespace
}  // namespace gpucanary::kubernetes

int main(int count, char** words) { return gpucanary::kubernetes::run(count, words); }
