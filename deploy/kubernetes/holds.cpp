#include "deploy/kubernetes/holds.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <regex>

#include "common/types.hpp"

namespace gpucanary::kubernetes {
namespace {

/// Marks a hold as ours, over restarts.
constexpr std::string_view kJobPrefix = "pod/";
constexpr const char* kUnidentifiedJob = "pod/unidentified";
/// The vendors' drivers for dynamic resource allocation.
constexpr std::string_view kNvidiaDriver = "gpu.nvidia.com";
constexpr std::string_view kAmdDriver = "gpu.amd.com";
/// Ends our holds if we are gone for good.
constexpr int kExpirySeconds = 600;

/// Both vendors also name network cards and FPGAs under their domains.
bool is_gpu(const Allocation& allocation) {
  const std::string& resource = allocation.resource;
  return resource.starts_with("nvidia.com/gpu") || resource.starts_with("nvidia.com/mig-") ||
         resource == "amd.com/gpu" ||
         (resource.starts_with("amd.com/") && resource.find("px_nps") != std::string::npos) ||
         resource == kNvidiaDriver || resource == kAmdDriver;
}

/// What the daemon might call a device: its address, UUID or device file.
std::set<std::string> names_of(const Allocation& allocation) {
  const std::string& device = allocation.device;
  // Claimed devices are named after their device files' numbers. A MIG instance has its card's.
  static const std::regex nvidia_claim(R"(gpu-(\d{1,9})(-mig-.{1,63})?)");
  static const std::regex amd_claim(R"(gpu-\d{1,9}-(\d{1,9}))");
  std::smatch number;
  if (allocation.resource == kNvidiaDriver && std::regex_match(device, number, nvidia_claim)) {
    return {"/dev/nvidia" + number.str(1)};
  }
  if (allocation.resource == kAmdDriver && std::regex_match(device, number, amd_claim)) {
    return {"/dev/dri/renderD" + number.str(1)};
  }
  // A shared GPU is GPU-uuid::3 to NVIDIA's plugin, and nvidia0/vgpu3 to GKE's.
  const std::string whole = device.substr(0, std::min(device.find("::"), device.find('/')));
  std::set<std::string> names{whole, "/dev/" + whole};
  // AMD's plugin names a GPU or its first partition by PCI address, and the other partitions amdgpu_xcp_N.
  for (const char* bus : {"/sys/bus/pci/devices/", "/sys/devices/platform/"}) {
    std::error_code absent;
    for (const auto& node : std::filesystem::directory_iterator(bus + whole + "/drm", absent)) {
      names.insert("/dev/dri/" + node.path().filename().string());
    }
  }
  return names;
}

std::optional<std::string> find_gpu(const Allocation& allocation, const Json& gpus) {
  const std::set<std::string> names = names_of(allocation);
  // The address comes last: it names a whole card, where the plugin may mean its first partition.
  for (const char* key : {"uuid", "device_file", "gpu"}) {
    for (const Json& gpu : gpus) {
      const auto name = gpu.at(key).get<std::optional<std::string>>().value_or("");
      if (!name.empty() && names.contains(name)) return gpu.at("gpu").get<std::string>();
    }
  }
  return std::nullopt;
}

struct WantedHold {
  Json attribution = Json::object();
  std::set<std::string> gpus;

  /// The daemon spreads a hold on a card to its partitions.
  bool covers(const GpuId& gpu) const { return gpus.contains(gpu) || gpus.contains(physical_gpu(gpu)); }
};

std::map<std::string, WantedHold> wanted_holds(const Allocations& allocations, const Json& gpus) {
  std::map<std::string, WantedHold> holds;
  for (const Allocation& one : allocations) {
    if (const std::optional<std::string> gpu = find_gpu(one, gpus)) {
      WantedHold& hold = holds[std::string(kJobPrefix) + one.pod_namespace + "/" + one.pod + "/" + one.container];
      hold.attribution = {{"namespace", one.pod_namespace}, {"pod", one.pod}, {"container", one.container}};
      hold.gpus.insert(*gpu);
    } else if (is_gpu(one)) {
      // It could be any of them.
      for (const Json& any : gpus) holds[kUnidentifiedJob].gpus.insert(any.at("gpu").get<std::string>());
    }
  }
  return holds;
}

}  // namespace

std::vector<Json> plan_holds(const Allocations& allocations, const Json& gpus) {
  const auto wanted = wanted_holds(allocations, gpus);
  std::vector<Json> requests;
  for (const auto& [job, hold] : wanted) {
    Json& request = requests.emplace_back(hold.attribution);
    request.update({{"command", "hold"}, {"job", job}, {"gpus", hold.gpus}, {"expires", kExpirySeconds}});
  }
  // Releases come last, so that a GPU that passes from one pod to the next is never free in between.
  for (const Json& gpu : gpus) {
    const std::string address = gpu.at("gpu");
    for (const Json& hold : gpu.at("holds")) {
      const std::string job = hold.at("job");
      if (!job.starts_with(kJobPrefix) || (wanted.contains(job) && wanted.at(job).covers(address))) continue;
      requests.push_back({{"command", "release"}, {"job", job}, {"gpus", Json::array({address})}});
    }
  }
  return requests;
}

}  // namespace gpucanary::kubernetes
