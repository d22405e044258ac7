// Whether device memory stays available while threads pin, use and unpin host buffers.
#include <cinttypes>
#include <limits>
#include <optional>

#include "probes/memory_churn/host_memory.hpp"
#include "probes/sdk/pages.hpp"
#include "probes/sdk/probe.hpp"
#include "probes/sdk/threads.hpp"

namespace gpucanary::memory_churn {
namespace {

using namespace sdk;

/// Buffers are handled in pieces, between which the probe can be cancelled.
constexpr std::size_t kPieceWords = 4 * kMiB / sizeof(std::uint64_t);

struct Churn {
  std::vector<double> pin_seconds;
  std::vector<double> unpin_seconds;
  std::size_t pin_failures = 0;
  std::string pin_error;
  Bytes least_free = std::numeric_limits<Bytes>::max();
  std::string fault;
};

/// One thread's way to the device.
struct Route {
  DeviceBuffer<std::uint64_t> staging;
  Stream stream;
};

Bytes buffer_size(const Probe& probe) {
  const Bytes wanted =
      probe.count("size") > 0 ? probe.count("size") : std::min(375 * kMiB, probe.gpu().memory_bytes / 32);
  const Bytes affordable = host_memory_left() / 2 / (2 * probe.count("threads"));
  if (affordable < 64 * kKiB) throw Inconclusive{"out_of_memory", "the host or the cgroup has no memory left to pin"};
  return std::clamp(wanted, 4 * kKiB, affordable);
}

/// Free memory is only a claim until some of it has been obtained and written.
void prove_allocation(const Probe& probe, const Stream& stream) {
  const Gpu& gpu = probe.gpu();
  const DeviceBuffer<unsigned char> memory(gpu,
                                           std::clamp(gpu.memory_budget() / 2, 4 * kKiB, probe.count("allocation")));
  const auto written = static_cast<unsigned char>(random_word(probe.seed(), 0) | 1);
  unsigned char* const last = memory.data() + memory.size() - 1;
  unsigned char found = 0;
  stream.fill_bytes(last, written, 1);
  probe.verifying("memory_churn_allocation", last, 1);
  stream.copy(&found, last, 1);
  stream.wait();
  if (found != written) gpu.wrong_data(text("a new allocation read back 0x%02x for 0x%02x", found, written));
}

void send_through(const Probe& probe, const Route& route, const Pages& out, const Pages& back, std::uint64_t seed,
                  bool is_first_thread, Churn& churn) {
  for (std::size_t first = 0; first < out.size(); first += kPieceWords) {
    const std::size_t end = std::min(out.size(), first + kPieceWords);
    for (std::size_t at = first; at < end; ++at) out.data()[at] = random_word(seed, at);
    route.stream.copy(route.staging.data(), out.data() + first, end - first);
    if (is_first_thread) probe.verifying("memory_churn", route.staging.data(), end - first);
    route.stream.copy(back.data() + first, route.staging.data(), end - first);
    route.stream.wait();
    const auto [sent, found] = std::mismatch(out.data() + first, out.data() + end, back.data() + first);
    if (sent == out.data() + end) continue;
    churn.fault = text("copy through newly pinned buffers: wrong at byte %zu in bits 0x%016" PRIx64,
                       static_cast<std::size_t>(sent - out.data()) * sizeof *sent, *sent ^ *found);
  }
}

void pin(std::optional<Pin>& holder, const Pages& pages, Churn& churn) {
  const double start = host::now();
  const hipError_t status = holder.emplace(pages).status();
  if (status == hipSuccess) return churn.pin_seconds.push_back(host::now() - start);
  holder.reset();
  ++churn.pin_failures;
  churn.pin_error = hipGetErrorString(status);
}

void unpin(std::optional<Pin>& holder, Churn& churn) {
  if (!holder) return;
  const double start = host::now();
  holder.reset();
  churn.unpin_seconds.push_back(host::now() - start);
}

void churn_buffers(const Probe& probe, const Route& route, std::size_t words, std::size_t thread, Churn& churn) {
  const Gpu& gpu = probe.gpu();
  const std::size_t rounds = probe.count("rounds");
  gpu.select();
  for (std::size_t round = 0; round < rounds && churn.fault.empty(); ++round) {
    const Pages out(words);
    const Pages back(words);
    out.touch(gpu);
    back.touch(gpu);
    std::optional<Pin> out_pin;
    std::optional<Pin> back_pin;
    pin(out_pin, out, churn);
    pin(back_pin, back, churn);
    if (out_pin && back_pin) {
      send_through(probe, route, out, back, random_word(probe.seed(), thread * rounds + round), thread == 0, churn);
    }
    churn.least_free = std::min(churn.least_free, gpu.free_memory());
    unpin(out_pin, churn);
    unpin(back_pin, churn);
    if (thread == 0) probe.progress(static_cast<double>(round + 1) / static_cast<double>(rounds));
  }
}

std::vector<Churn> churn_on_threads(const Probe& probe, const std::vector<Route>& routes, std::size_t words) {
  std::vector<Churn> churns(routes.size());
  const auto report_wrong_data = [&] {
    for (const Churn& churn : churns) {
      if (!churn.fault.empty()) probe.gpu().wrong_data(churn.fault);
    }
  };
  try {
    on_threads(routes.size(), [&](std::size_t thread) {
      churn_buffers(probe, routes[thread], words, thread, churns[thread]);
      return true;
    });
  } catch (...) {
    // A GPU that corrupts data may well fail a later call, which must not hide what was seen.
    report_wrong_data();
    throw;
  }
  report_wrong_data();
  return churns;
}

void report_speed(const Gpu& gpu, const char* operation, const std::vector<double>& seconds, Bytes size) {
  if (seconds.empty()) return;
  gpu.report("memory_pin_bytes_per_second", {{"operation", operation}}, static_cast<double>(size) / median(seconds));
  gpu.report("memory_pin_latency_seconds", {{"operation", operation}, {"statistic", "median"}}, median(seconds));
  gpu.report("memory_pin_latency_seconds", {{"operation", operation}, {"statistic", "max"}}, quantile(seconds, 1));
}

void run(const Probe& probe) {
  const Gpu& gpu = probe.gpu();
  const std::size_t words = buffer_size(probe) / sizeof(std::uint64_t);
  std::vector<Route> routes;
  routes.reserve(probe.count("threads"));
  for (std::size_t thread = 0; thread < probe.count("threads"); ++thread) {
    routes.push_back({DeviceBuffer<std::uint64_t>(gpu, std::min(words, kPieceWords)), Stream(gpu)});
  }
  prove_allocation(probe, routes.front().stream);

  const Bytes before = gpu.free_memory();
  Churn all;
  for (const Churn& churn : churn_on_threads(probe, routes, words)) {
    if (churn.pin_failures > 0) all.pin_error = churn.pin_error;
    append(all.pin_seconds, churn.pin_seconds);
    append(all.unpin_seconds, churn.unpin_seconds);
    all.pin_failures += churn.pin_failures;
    all.least_free = std::min(all.least_free, churn.least_free);
  }
  const Bytes after = gpu.free_memory();

  const Bytes size = words * sizeof(std::uint64_t);
  gpu.report("memory_available_bytes", static_cast<double>(std::min({before, all.least_free, after})));
  gpu.report("memory_leaked_bytes", static_cast<double>(before - std::min(before, after)));
  gpu.report("memory_pin_failures", static_cast<double>(all.pin_failures));
  report_speed(gpu, "pin", all.pin_seconds, size);
  report_speed(gpu, "unpin", all.unpin_seconds, size);
  gpu.table("Device memory around the churn, in bytes",
            {"total", "free before", "least during", "free after", "host buffer", "pin error"},
            {{std::to_string(gpu.memory_bytes), std::to_string(before), std::to_string(all.least_free),
              std::to_string(after), std::to_string(size), all.pin_error}});
}

}  // namespace
}  // namespace gpucanary::memory_churn

GPUCANARY_PROBE(gpucanary::memory_churn::run)
