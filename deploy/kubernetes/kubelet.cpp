#include "deploy/kubernetes/kubelet.hpp"

#include <grpcpp/create_channel.h>

#include <chrono>
#include <stdexcept>
#include <utility>

#include "pod_resources.grpc.pb.h"

namespace gpucanary::kubernetes {
namespace {

std::shared_ptr<grpc::Channel> channel_to(const std::filesystem::path& socket) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(16 << 20);
  // Newer gRPC would send the socket's escaped path, which is no host name.
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  // So that it inherits no back-off from the channel before it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel("unix:" + socket.string(), grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

Kubelet::Kubelet(std::filesystem::path socket) : socket_(std::move(socket)), channel_(channel_to(socket_)) {}

Allocations Kubelet::allocations() {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(5));
  v1::Listing listing;
  if (const grpc::Status status = v1::PodResourcesLister::Stub(channel_).List(&context, {}, &listing); !status.ok()) {
    // gRPC takes seconds to connect again, in which a restarted kubelet could start pods unseen.
    channel_ = channel_to(socket_);
    throw std::runtime_error("cannot list pods at " + socket_.string() + ": " + status.error_message());
  }

  Allocations allocations;
  for (const v1::Pod& pod : listing.pods()) {
    for (const v1::Container& container : pod.containers()) {
      const auto add = [&](const std::string& resource, const std::string& device) {
        allocations.insert({pod.namespace_name(), pod.name(), container.name(), resource, device});
      };
      for (const v1::PluginDevices& devices : container.plugin_devices()) {
        for (const std::string& id : devices.ids()) add(devices.resource(), id);
      }
      for (const v1::Claim& claim : container.claims()) {
        for (const v1::ClaimedDevice& device : claim.devices()) add(device.driver(), device.name());
      }
    }
  }
  return allocations;
}

}  // namespace gpucanary::kubernetes
