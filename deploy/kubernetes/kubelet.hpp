#pragma once

#include <grpcpp/channel.h>

#include <filesystem>
#include <memory>

#include "deploy/kubernetes/allocation.hpp"

namespace gpucanary::kubernetes {

/// A connection to the kubelet's pod-resources API, which comes back by itself when the kubelet does.
class Kubelet {
 public:
  explicit Kubelet(std::filesystem::path socket);

  /// Throws std::runtime_error if the kubelet refuses, or does not answer within 5 seconds and 16 MiB.
  Allocations allocations();

 private:
  std::filesystem::path socket_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace gpucanary::kubernetes
