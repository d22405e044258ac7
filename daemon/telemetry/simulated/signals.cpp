#include "daemon/telemetry/simulated/signals.hpp"

#include <algorithm>
#include <cmath>

namespace gpucanary::telemetry {
namespace {

constexpr Bytes kMemory = SimulatedGpu::kMemory;
constexpr Bytes kJobMemory = 64 << 20;
constexpr double kIdleWatts = 70;
constexpr double kTopHertz = 1.98e9;
constexpr double kMemoryHertz = 2.6e9;

void add_load_signals(const SimulatedGpu& gpu, bool loaded, Sheet& sheet) {
  sheet.add("pcie_link_generation", loaded ? gpu.link_generation : 1);
  sheet.add("pcie_link_width", gpu.link_width);
  sheet.add("pcie_link_max_generation", 5, {{"side", "device"}});
  sheet.add("pcie_link_max_width", 16, {{"side", "device"}});
  sheet.add("pcie_link_max_generation", gpu.slot_generation, {{"side", "slot"}});
  sheet.add("pcie_link_max_width", gpu.slot_width, {{"side", "slot"}});
  sheet.add("pcie_replays_total", 0);
  sheet.add("clock_hertz", loaded ? kTopHertz : 345e6, {{"clock", "graphics"}});
  sheet.add("clock_hertz", kMemoryHertz, {{"clock", "memory"}});
  for (const char* cause : {"power_cap", "thermal_software", "thermal_hardware", "power_brake"}) {
    sheet.add("throttled", 0, {{"cause", cause}});
  }
}

void add_traffic(const SimulatedGpu& gpu, double load, Sheet& sheet) {
  constexpr double kGen5LaneRate = 3.4e9;
  const double rate = load * std::ldexp(kGen5LaneRate, gpu.link_generation - 5) * gpu.link_width * gpu.pcie_speed;
  for (const char* direction : {"h2d", "d2h"}) {
    sheet.add("pcie_traffic_bytes_per_second", rate, {{"direction", direction}});
  }
}

void add_power_and_heat(const SimulatedGpu& gpu, Sheet& sheet) {
  const double uptime = to_seconds(std::chrono::steady_clock::now().time_since_epoch());
  sheet.add("temperature_celsius", gpu.busy ? 68 : 34, {{"sensor", "gpu"}});
  sheet.add("temperature_celsius", gpu.busy ? 72 : 39, {{"sensor", "memory"}});
  sheet.add("temperature_limit_celsius", 89, {{"sensor", "gpu"}, {"limit", "slowdown"}});
  sheet.add("temperature_limit_celsius", 95, {{"sensor", "gpu"}, {"limit", "shutdown"}});
  sheet.add("temperature_limit_celsius", 95, {{"sensor", "memory"}, {"limit", "slowdown"}});
  sheet.add("power_watts", gpu.busy ? 610 : kIdleWatts);
  sheet.add("power_cap_watts", 700);
  sheet.add("power_cap_default_watts", 700);
  sheet.add("energy_joules_total", std::round(kIdleWatts * uptime));
  sheet.add("voltage_volts", gpu.busy ? 0.95 : 0.72);
  sheet.add("fan_speed_ratio", gpu.busy ? 0.7 : 0.3, {{"fan", "0"}});
  sheet.add("performance_state", 0);
  for (const char* signal : {"clock_max_hertz", "clock_limit_hertz"}) {
    sheet.add(signal, kTopHertz, {{"clock", "graphics"}});
    sheet.add(signal, kMemoryHertz, {{"clock", "memory"}});
  }
  sheet.add("throttled_seconds_total", 0, {{"cause", "power_cap"}});
}

void add_activity(const SimulatedGpu& gpu, Sheet& sheet) {
  const double load = gpu.busy ? 1 : 0;
  sheet.add("gpu_utilization_ratio", 0.97 * load);
  sheet.add("memory_utilization_ratio", 0.55 * load);
  sheet.add("encoder_utilization_ratio", 0);
  sheet.add("decoder_utilization_ratio", 0);
  sheet.add("engine_activity_ratio", 0.9 * load, {{"engine", "sm"}});
  sheet.add("engine_activity_ratio", 0.6 * load, {{"engine", "tensor"}});
  sheet.add("engine_activity_ratio", 0.4 * load, {{"engine", "dram"}});
  sheet.add("sm_occupancy_ratio", 0.3 * load);
  sheet.add("memory_used_bytes", std::min(kMemory, gpu.missing_memory + (gpu.busy ? kJobMemory : 0)));
  sheet.add("memory_reserved_bytes", 0);
  sheet.add("memory_total_bytes", kMemory);
  add_traffic(gpu, 0.1 * load, sheet);
}

void add_errors(Sheet& sheet) {
  sheet.add("ecc_enabled", 1);
  for (const char* kind : {"correctable", "uncorrectable"}) {
    for (const char* block : {"dram", "sram"}) sheet.add("ecc_errors_total", 0, {{"kind", kind}, {"block", block}});
    sheet.add("ecc_lifetime_errors_total", 0, {{"kind", kind}});
    sheet.add("remapped_rows", 0, {{"kind", kind}});
  }
  for (const char* flag : {"row_remap_pending", "row_remap_failed", "reset_required"}) sheet.add(flag, 0);
  sheet.add("retired_pages", 0, {{"state", "retired"}});
  sheet.add("pcie_recoveries_total", 0);
  for (const char* severity : {"correctable", "nonfatal", "fatal"}) {
    sheet.add("pcie_aer_errors_total", 0, {{"severity", severity}});
  }
  for (const char* link : {"0", "1"}) sheet.add("fabric_link_up", 1, {{"link", link}});
  sheet.add("fabric_errors_total", 0, {{"kind", "crc"}});
  for (const char* direction : {"rx", "tx"}) sheet.add("fabric_traffic_bytes_total", 0, {{"direction", direction}});
}

/// A signal that names fewer labels than a reading has stands for every series that agrees with it.
void lay_over(const SimulatedGpu::Signal& signal, Sheet& sheet) {
  bool replaced = false;
  for (Reading& reading : sheet.readings) {
    if (reading.signal != signal.name || !std::ranges::includes(reading.labels, signal.labels)) continue;
    reading.value = signal.value;
    replaced = true;
  }
  if (!replaced && sheet.task == Task::kSweep) sheet.add(signal.name, signal.value, signal.labels);
}

}  // namespace

void simulate_signals(const SimulatedGpu& gpu, Sheet& sheet) {
  add_load_signals(gpu, gpu.busy || sheet.task != Task::kSweep, sheet);
  if (sheet.task == Task::kSampleWithTraffic) add_traffic(gpu, 1, sheet);
  if (sheet.task == Task::kSweep) {
    add_power_and_heat(gpu, sheet);
    add_activity(gpu, sheet);
    add_errors(sheet);
  }
  for (const SimulatedGpu::Signal& signal : gpu.signals) lay_over(signal, sheet);
}

}  // namespace gpucanary::telemetry
