import {
  board,
  count,
  FLEET,
  graph,
  labelVariable,
  lastHour,
  list,
  NODE,
  STATE_COLOURS,
  stateCounts,
  timeline,
  type Unit,
} from "./parts";

const CHOSEN = ['instance="$instance"', 'gpu=~"$gpu"'];

const series = (name: string, ...matchers: string[]) => `gpucanary_${name}{${[...CHOSEN, ...matchers].join(", ")}}`;
const legend = (labels: string[]) => ["gpu", ...labels].map((label) => `{{${label}}}`).join(" ");

/** One line for each GPU and each value of `labels`. */
const lines = (title: string, unit: Unit, expression: string, ...labels: string[]) =>
  graph(title, unit, { [legend(labels)]: expression });
const summed = (title: string, rise: string, labels: string[]) =>
  lines(`${title} an hour`, "short", `sum by (${["gpu", ...labels].join(", ")}) (${rise})`, ...labels);
/** For the driver's counters, which are older than the daemon. */
const hourly = (title: string, counter: string, ...labels: string[]) =>
  summed(title, `increase(${series(counter)}[1h])`, labels);
/** For the daemon's own. */
const events = (title: string, counter: string, ...labels: string[]) =>
  summed(title, lastHour(series(counter)), labels).noValue("None");

const stateNumber = Object.keys(STATE_COLOURS)
  .map((state, index) => `${index} * (${series("gpu_health", `state="${state}"`)} == 1)`)
  .join(" or ");

const variables = [
  labelVariable("instance", "gpucanary_build_info").label("Node"),
  labelVariable("gpu", 'gpucanary_gpu_info{instance="$instance"}')
    .label("GPU")
    .multi(true)
    .includeAll(true)
    .allValue(".+")
    .current({ text: "All", value: "$__all" }),
];

export const node = board(NODE, FLEET, variables, {
  Health: [
    ...stateCounts(CHOSEN),
    count("Monitor problems", 'gpucanary_monitor_problems{instance="$instance"}', "orange"),
    count("Simulated GPUs", `count(${series("gpu_info", 'vendor="simulated"')}) or vector(0)`, "purple"),
    timeline("State", `max by (gpu) (${stateNumber})`, STATE_COLOURS),
    timeline("Use", `clamp_max(${series("gpu_busy")} + 2 * ${series("gpu_held")}, 2)`, {
      idle: "gray",
      busy: "blue",
      held: "purple",
    }),
    list("Findings", ["gpu", "check", "severity"], series("finding")).noValue("–"),
    list("Jobs", ["gpu", "job_id", "user", "workload_namespace", "workload_pod"], series("gpu_job_info")).noValue("–"),
    list("GPUs", ["index", "gpu", "vendor", "model", "driver", "uuid", "serial"], series("gpu_info")).span(24),
  ],
  "PCIe (pcie)": [
    lines("Bandwidth", "Bps", series("pcie_bandwidth_bytes_per_second"), "probe", "direction"),
    lines("Link width", "short", series("pcie_link_width")),
    lines("Link generation", "short", series("pcie_link_generation")).description(
      "An idle link drops to Gen1 by design.",
    ),
    lines("Traffic", "Bps", series("pcie_traffic_bytes_per_second"), "direction"),
    hourly("Replays", "pcie_replays_total"),
    hourly("AER errors", "pcie_aer_errors_total", "severity"),
  ],
  "Links between GPUs (peer_link)": [
    lines("Bandwidth", "Bps", series("peer_bandwidth_bytes_per_second"), "peer").span(6),
    lines("Latency", "s", series("peer_latency_seconds"), "peer").span(6),
    lines("NVLink or xGMI links up", "short", `sum by (gpu) (${series("fabric_link_up")})`).span(6),
    hourly("Link errors", "fabric_errors_total").span(6),
  ],
  "Memory (memory_integrity, spmv, memory_churn)": [
    lines("Bandwidth", "Bps", series("memory_bandwidth_bytes_per_second"), "direction"),
    lines("SpMV", "Bps", series("spmv_bandwidth_bytes_per_second"), "probe"),
    lines("Wrong words", "short", series("memory_bad_words")),
    lines("Available to a new process", "bytes", series("memory_available_bytes")),
    lines("Pinning", "Bps", series("memory_pin_bytes_per_second"), "operation"),
    lines("In use", "bytes", series("memory_used_bytes")),
    hourly("ECC errors", "ecc_errors_total", "kind"),
    lines("Remapped rows", "short", series("remapped_rows"), "kind"),
    lines("Retired pages", "short", series("retired_pages"), "state"),
  ],
  "Arithmetic (compute_integrity)": [
    lines("Multiply-adds", "si:op/s", series("compute_operations_per_second"), "work"),
    lines("Slowest unit, against the median", "percentunit", series("compute_slowest_unit_ratio")),
    lines("Wrong units", "short", series("compute_wrong_units")),
  ],
  "Timing (clock_skew, stream_stress)": [
    lines("Skew", "s", `max by (gpu, scope) (${series("clock_skew_seconds")})`, "scope").span(6),
    lines("Clock drift", "ppm", `1e6 * ${series("clock_drift_ratio")}`).span(6),
    lines(
      "Launch to start",
      "s",
      series("clock_latency_seconds", 'stage="launch_to_start"', 'statistic="median"'),
    ).span(6),
    lines("Kernel launches", "si:op/s", series("stream_launches_per_second"), "streams").span(6),
  ],
  Telemetry: [
    lines("Utilisation", "percentunit", series("gpu_utilization_ratio")),
    lines("Engine activity", "percentunit", series("engine_activity_ratio", 'engine=~"sm|tensor|dram"'), "engine"),
    lines("Clocks", "hertz", series("clock_hertz", 'clock=~"graphics|memory"'), "clock"),
    lines("Temperature", "celsius", series("temperature_celsius"), "sensor"),
    graph("Power", "watt", { "{{gpu}}": series("power_watts"), cap: `min(${series("power_cap_watts")})` }),
    lines("Fans", "percentunit", series("fan_speed_ratio"), "fan"),
    graph("Throttled GPUs", "short", { "{{cause}}": `sum by (cause) (${series("throttled")})` }).span(12),
    events("Driver events", "driver_events_total", "kind", "code").span(12),
  ],
  "The monitor": [
    lines(
      "Time since the last pass",
      "s",
      `time() - max by (gpu) (${series("probe_last_success_timestamp_seconds")})`,
    ).span(6),
    graph("Probe duration", "s", { "{{probe}}": `max by (probe) (${series("probe_duration_seconds")})` }).span(6),
    events("Skips", "probe_skips_total", "reason").span(6),
    events("Errors", "probe_errors_total", "reason").span(6),
  ],
});
