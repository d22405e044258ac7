// One window of copies. A fresh pattern goes from the device to the host and back, and is checked on the device:
//
//   source --download--> host --upload--> landing slots
//
// The direction under test repeats its copy, and the other runs once. Each upload lands in a slot of its own.
#pragma once

#include <algorithm>
#include <vector>

#include "probes/sdk/pages.hpp"
#include "probes/sdk/pattern.hpp"
#include "probes/sdk/probe.hpp"

namespace gpucanary::pcie {

using namespace sdk;

enum class Direction { kUpload, kDownload, kBoth };

inline const char* label(Direction direction) {
  if (direction == Direction::kBoth) return "bidirectional";
  return direction == Direction::kUpload ? "h2d" : "d2h";
}

struct Window {
  std::size_t words = 0;
  std::size_t copies = 0;
  std::size_t bursts = 0;
};

class Link {
 public:
  Link(const Probe& probe, const Pages& host, Window window)
      : probe_(probe),
        host_(host),
        window_(window),
        slots_(std::clamp<std::size_t>(kLandingBytes / host.bytes(), 1, window.copies * window.bursts)),
        pin_(host),
        source_(probe.gpu(), window.words),
        landing_(probe.gpu(), window.words * slots_),
        stream_(probe.gpu()),
        second_stream_(probe.gpu()),
        checker_(stream_) {
    // HIP on AMD calls a lack of lockable memory an invalid value.
    if (pin_.status() != hipSuccess) {
      throw Inconclusive{"cannot_pin", text("pinning host memory: %s", hipGetErrorString(pin_.status()))};
    }
    for (std::size_t mark = 0; mark <= window.bursts; ++mark) marks_.emplace_back(probe.gpu());
  }

  /// Gives the rates of the window's bursts, in bytes a second.
  std::vector<double> run(Direction direction) {
    seed_ = random_word(probe_.seed(), windows_++);
    checker_.write(source_.data(), window_.words, seed_);
    if (direction == Direction::kBoth) return {both_ways()};

    if (direction == Direction::kUpload) {
      download(stream_, 0, window_.words);
      queue_bursts([&](std::size_t copy) { upload(copy % slots_, 0, window_.words); });
      verify("pcie_h2d", slots_);
    } else {
      queue_bursts([&](std::size_t) { download(stream_, 0, window_.words); });
      probe_.verifying("pcie_d2h", host_.data(), window_.words);
      upload(0, 0, window_.words);
      verify("pcie_return", 1);
    }
    std::vector<double> rates;
    for (std::size_t burst = 0; burst < window_.bursts; ++burst) {
      const double seconds = marks_[burst + 1].seconds_since(marks_[burst]);
      rates.push_back(static_cast<double>(window_.copies * host_.bytes()) / seconds);
    }
    return rates;
  }

 private:
  static constexpr Bytes kLandingBytes = 512 * kMiB;

  void download(const Stream& stream, std::size_t first, std::size_t words) const {
    stream.copy(host_.data() + first, source_.data() + first, words);
  }
  void upload(std::size_t slot, std::size_t first, std::size_t words) const {
    stream_.copy(landing_.data() + slot * window_.words + first, host_.data() + first, words);
  }

  template <typename Copy>
  void queue_bursts(Copy copy) const {
    marks_.front().record(stream_);
    for (std::size_t burst = 0; burst < window_.bursts; ++burst) {
      for (std::size_t at = 0; at < window_.copies; ++at) copy(burst * window_.copies + at);
      marks_[burst + 1].record(stream_);
    }
  }

  /// Uploads the host buffer's lower half while it downloads the upper half.
  double both_ways() {
    const std::size_t lower = window_.words / 2;
    const std::size_t upper = window_.words - lower;
    const std::size_t copies = window_.copies * window_.bursts;
    download(stream_, 0, lower);
    stream_.wait();

    const Event download_end(probe_.gpu());
    marks_.front().record(stream_);
    for (std::size_t copy = 0; copy < copies; ++copy) {
      upload(0, 0, lower);
      download(second_stream_, lower, upper);
    }
    marks_.back().record(stream_);
    download_end.record(second_stream_);
    const double seconds =
        std::max(marks_.back().seconds_since(marks_.front()), download_end.seconds_since(marks_.front()));

    upload(0, lower, upper);
    verify("pcie_bidirectional", 1);
    return static_cast<double>(copies * host_.bytes()) / seconds;
  }

  void verify(const char* name, std::size_t slots) const {
    probe_.verifying(name, landing_.data(), slots * window_.words);
    const auto fault = checker_.find_fault(landing_.data(), window_.words, slots, seed_);
    if (!fault) return;
    const char* where = "host-to-device copy";
    if (!host_holds_pattern()) where = "device-to-host copy";
    // The look at the source can fail or be cancelled, and the fault must not go with it.
    try {
      if (checker_.find_fault(source_.data(), window_.words, 1, seed_)) where = "device memory, before any copy";
    } catch (...) {
      probe_.gpu().wrong_data(text("a copy, or device memory: %s", fault->c_str()));
      throw;
    }
    probe_.gpu().wrong_data(text("%s: %s", where, fault->c_str()));
  }

  bool host_holds_pattern() const {
    for (std::size_t at = 0; at < window_.words; ++at) {
      if (host_.data()[at] != random_word(seed_, at)) return false;
    }
    return true;
  }

  const Probe& probe_;
  const Pages& host_;
  Window window_;
  std::size_t slots_;
  Pin pin_;
  DeviceBuffer<std::uint64_t> source_;
  DeviceBuffer<std::uint64_t> landing_;
  Stream stream_;
  Stream second_stream_;
  PatternChecker checker_;
  std::vector<Event> marks_;
  std::uint64_t windows_ = 0;
  std::uint64_t seed_ = 0;
};

}  // namespace gpucanary::pcie
