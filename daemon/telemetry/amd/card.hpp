#pragma once

#include <rocm_smi/rocm_smi.h>

#include <atomic>
#include <mutex>

#include "daemon/telemetry/amd/kfd.hpp"
#include "daemon/telemetry/amd/metrics_table.hpp"
#include "daemon/telemetry/helper/pci_device.hpp"

namespace gpucanary::telemetry::amd {

/// Notes a failure on the sheet.
bool succeeded(rsmi_status_t status, Sheet& sheet);
/// The PCI device behind a render node; empty for the node of a further partition.
GpuId address_of_render_node(std::uint64_t minor);

/// A physical GPU: one PCI function, and its index in rocm_smi_lib.
class Card {
 public:
  Card(const GpuId& at, std::uint32_t library_index, std::vector<kfd::Node> its_nodes);

  void check_presence(Sheet& sheet);
  /// Runtime power management has switched it off. Its sensors would wake it, or fail.
  bool asleep() const;
  /// The library turns some failed reads into zeros, so a call is made only once its file has been seen to work.
  std::optional<std::string> offers(const char* file, Sheet& sheet) const;
  std::optional<MetricsTable> metrics(Sheet& sheet, Duration max_age = {});

  const GpuId address;
  const std::uint32_t index;
  const std::vector<kfd::Node> nodes;
  const PciDevice pci;

 private:
  void check_link(Sheet& sheet);

  /// Files that existed at the start, and that fail during a reset.
  std::vector<sysfs::Path> vital_files_;
  std::atomic<Instant> dead_since_ = Instant::max();
  std::mutex metrics_mutex_;
  std::optional<MetricsTable> last_metrics_;
  Instant metrics_read_at_;
};

}  // namespace gpucanary::telemetry::amd
