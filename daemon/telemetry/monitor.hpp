#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/process/child.hpp"
#include "daemon/telemetry/gpu.hpp"

namespace gpucanary::telemetry {

/// The daemon's view of the GPUs, kept by one helper process for each platform. Every callback comes from the
/// loop, never from within the call that asked for it, and in bounded time unless its comment says otherwise.
class Monitor {
 public:
  struct Listener {
    /// Discovery ended, or a GPU's identity or presence, or the list of problems, changed.
    std::function<void()> on_inventory;
    /// A sweep has replaced this GPU's readings.
    std::function<void(const GpuId&)> on_sweep;
    /// This GPU's occupancy changed, or became unknown.
    std::function<void(const GpuId&)> on_occupancy;
    std::function<void(const GpuId&, const DriverEvent&)> on_event;
  };

  virtual ~Monitor() = default;

  /// Starts the helpers and discovers, at first and after stop(). It keeps looking while there is no GPU.
  virtual void start(Listener listener) = 0;
  /// `done` is called once no helper is left, which is never if one cannot be killed, or at the next start().
  virtual void stop(std::function<void()> done) = 0;
  virtual void set_interval(Duration interval) = 0;
  virtual const Inventory& inventory() const = 0;
  /// Drops a GPU that is not answering from the inventory, unless the driver still lists it.
  virtual void forget(const GpuId& gpu) = 0;

  /// Reads the occupancy of these GPUs now. One that has not answered within a second becomes unknown.
  virtual void refresh_occupancy(const std::vector<GpuId>& gpus, std::function<void()> done) = 0;
  /// Polls the occupancy of these GPUs, and no others, every few milliseconds. A poll that stalls makes it unknown.
  virtual void watch(const std::vector<GpuId>& gpus) = 0;
  /// Reads at once what only means something under load: link state and replays first, then clocks and throttling.
  /// `done` gets no readings if the GPU did not answer.
  virtual void sample(const GpuId& gpu, bool with_traffic, std::function<void(const Readings&)> done) = 0;
  /// Reads every signal now, as a sweep does, save for those that take long.
  virtual void sweep(const GpuId& gpu, std::function<void()> done) = 0;
};

struct MonitorOptions {
  /// Holds <platform>/telemetry for each platform that is installed.
  std::filesystem::path lib_dir;
  /// If set, the simulated platform is used, and it alone. An empty path is the default scenario.
  std::optional<std::filesystem::path> scenario;
  Duration interval = std::chrono::seconds(5);
  /// For a single verdict. Driver calls hold up a worker, so this leaves out signals that no check needs, and reads
  /// only the error counts and link limits of a GPU, which stays kStarting, until a sweep is asked for.
  bool brief = false;
  /// Where sys/ and dev/ are, to tell which vendors' helpers are worth starting.
  std::filesystem::path root = "/";
};

std::unique_ptr<Monitor> make_monitor(Clock& clock, Launcher launcher, MonitorOptions options);

}  // namespace gpucanary::telemetry
