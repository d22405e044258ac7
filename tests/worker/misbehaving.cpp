// A plugin that goes wrong in the way that its `act` option names.
#include "probes/sdk/probe.hpp"

namespace {

using namespace gpucanary;
using namespace gpucanary::sdk;

__global__ void diverge() {
  if (threadIdx.x == 0) {
    __syncthreads();
  } else {
    device::sync_wavefront();
  }
}

__global__ void wait_in_vain(std::uint64_t* gave_up) {
  *gave_up = !device::spin_until([] { return false; }, 1'000'000);
}

/// Says on standard error that the probe's objects were destroyed.
struct Witness {
  ~Witness() { std::fputs("unwound\n", stderr); }
};

int early(const Probe& probe) {
  if (probe.choice("act") == "throw_early") throw std::runtime_error("too early");
  return 0;
}

void run(const Probe& probe, int /*state*/) {
  const Gpu& gpu = probe.gpu();
  const std::string act = probe.choice("act");
  const Stream stream(gpu);
  const Witness witness;
  if (act == "nothing") return;
  if (act.starts_with("wrong_then_")) gpu.wrong_data("here");
  if (act == "throw" || act == "wrong_then_throw") throw std::runtime_error("on purpose");
  if (act == "not_a_number") gpu.report("reading", std::nan(""));
  if (act == "unknown_option") probe.number("absent");
  if (act == "overspend") DeviceBuffer<char>(gpu, gpu.memory_budget() + 1);
  if (act == "diverge") launch(diverge, {1, 64}, stream);
  if (act.ends_with("linger")) probe.sustain(600, 0, 1, [] {});

  const DeviceBuffer<std::uint64_t> gave_up(gpu, 1);
  launch(wait_in_vain, {1, 1}, stream, gave_up.data());
  gpu.report("reading", static_cast<double>(gave_up.read(stream).front()));
}

}  // namespace

GPUCANARY_PROBE(early, run)
