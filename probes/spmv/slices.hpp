// Cuts a matrix into the slices of slice_kernels.hpp.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "probes/spmv/slice_kernels.hpp"

namespace gpucanary::spmv {

inline constexpr unsigned kUsualBlock = 256;

struct SlicePlan {
  std::vector<Slice> slices;
  std::vector<std::uint32_t> row_order;
  std::uint32_t packs = 0;
  /// The most slices that share a row.
  unsigned most_parts = 1;
  unsigned slices_in_block = 0;
  bool one_block_a_unit = false;
};

/// Sorts rows by length, which saves padding, but only among neighbours, which keeps the units' work even.
inline std::vector<std::uint32_t> order_rows(const sdk::Gpu& gpu, const RowOffsets& offsets, std::uint32_t window) {
  std::vector<std::uint32_t> order;
  std::vector<std::uint64_t> keys;
  for (std::uint32_t row = 0; row + 1 < offsets.size(); ++row) {
    leave_now_and_then(gpu, row);
    keys.push_back(std::uint64_t{~(offsets[row + 1] - offsets[row])} << 32 | row);
    if (keys.size() < window && row + 2 < offsets.size()) continue;
    std::sort(keys.begin(), keys.end());
    for (const std::uint64_t key : keys) order.push_back(static_cast<std::uint32_t>(key));
    keys.clear();
  }
  return order;
}

/// Gives ordinary rows as many lanes as add up to `threads`, and long rows more, beyond a wavefront in parts.
inline SlicePlan plan_slices(const sdk::Gpu& gpu, const RowOffsets& offsets, unsigned pack, unsigned threads) {
  constexpr std::uint32_t kWindow = 256;
  const auto rows = static_cast<std::uint32_t>(offsets.size() - 1);
  const auto width = static_cast<unsigned>(gpu.wavefront);
  const std::uint32_t mean = offsets.back() / rows;
  const unsigned usual_lanes = std::bit_floor(std::clamp(std::min(threads / rows, mean / 3 + 1), 1U, width));
  const unsigned usual_parts = std::max(1U, std::min(threads / rows, mean / (2 * pack)) / width);
  const std::uint32_t most_in_lane = 2 * divide_up(mean + 1, usual_lanes) + pack;
  const std::uint32_t most_in_part = (divide_up(mean + 1, usual_lanes * usual_parts) + pack) * width;

  SlicePlan plan{.row_order = order_rows(gpu, offsets, kWindow)};
  for (std::uint32_t first = 0; first < rows;) {
    leave_now_and_then(gpu, first);
    const std::uint32_t longest = offsets[plan.row_order[first] + 1] - offsets[plan.row_order[first]];
    const unsigned lanes = std::clamp(std::bit_ceil(divide_up(longest, most_in_lane)), usual_lanes, width);
    const std::uint32_t count = std::min({width / lanes, rows - first, kWindow - first % kWindow});
    const unsigned most_parts = lanes < width ? 1 : kUsualBlock / width;
    const unsigned parts = std::min(std::max(usual_parts, divide_up(longest, most_in_part)), most_parts);
    for (unsigned part = 0; part < parts; ++part) {
      const std::uint32_t end_pack = plan.packs + divide_up(longest, parts * lanes * pack) * width;
      plan.slices.push_back({plan.packs, end_pack, first, static_cast<std::uint8_t>(count),
                             static_cast<std::uint8_t>(std::countr_zero(lanes)), static_cast<std::uint8_t>(part),
                             static_cast<std::uint8_t>(parts)});
      plan.packs = end_pack;
    }
    plan.most_parts = std::max(plan.most_parts, parts);
    first += count;
  }
  return plan;
}

/// Adds empty slices, so that every block is whole and no row lies in two.
inline std::vector<Slice> fill_blocks(const std::vector<Slice>& slices, unsigned slices_in_block) {
  std::vector<Slice> filled;
  const auto end_block = [&] {
    while (filled.size() % slices_in_block != 0) filled.push_back({});
  };
  for (const Slice& slice : slices) {
    if (slice.part == 0 && filled.size() % slices_in_block + slice.parts > slices_in_block) end_block();
    filled.push_back(slice);
  }
  end_block();
  return filled;
}

/// A short product gets one block a unit if it fits, so that one warming serves the unit.
inline SlicePlan group_into_blocks(const sdk::Gpu& gpu, SlicePlan plan, bool is_short) {
  const auto units = static_cast<unsigned>(gpu.units);
  const auto grouped = [&](unsigned size) {
    return plan.most_parts > 1 ? fill_blocks(plan.slices, size) : plan.slices;
  };
  plan.slices_in_block = kUsualBlock / gpu.wavefront;
  const unsigned fewest = std::max(plan.most_parts, divide_up(static_cast<std::uint32_t>(plan.slices.size()), units));
  for (unsigned size = fewest; is_short && !plan.one_block_a_unit && size * gpu.wavefront <= largest_block(gpu);
       ++size) {
    plan.one_block_a_unit = grouped(size).size() <= std::size_t{size} * units;
    if (plan.one_block_a_unit) plan.slices_in_block = size;
  }
  plan.slices = grouped(plan.slices_in_block);
  return plan;
}

/// A short product, or one with few rows, waits for latencies: it spends registers on larger packs and on warming.
/// Any other needs every thread resident.
template <typename T, typename Index, bool kShort>
class Slices : public Layout<T> {
 public:
  Slices(const sdk::Stream& stream, const Csr<T>& csr, const RowOffsets& offsets)
      : Slices(stream, csr, plan_for(stream.gpu(), offsets)) {}

  void multiply(const T* x, T* y) const override {
    launch_product<multiply_slices<T, Index, kPack, kShort>>(grid_, stream_, matrix_, warming_, x, y);
  }
  sdk::Bytes bytes() const override { return nonzeros_ * (sizeof(T) + sizeof(Index)) + row_order_.bytes(); }

 private:
  static constexpr unsigned kPack = kShort ? 4 : 16 / sizeof(T);
  using Matrix = SlicedMatrix<T, Index, kPack>;

  static SlicePlan plan_for(const sdk::Gpu& gpu, const RowOffsets& offsets) {
    const unsigned resident_threads = gpu.units * (kShort ? largest_block(gpu) : gpu.threads_per_unit);
    return group_into_blocks(gpu, plan_slices(gpu, offsets, kPack, resident_threads), kShort);
  }

  Slices(const sdk::Stream& stream, const Csr<T>& csr, const SlicePlan& plan)
      : stream_(stream),
        nonzeros_(csr.nonzeros),
        slices_(upload(stream, plan.slices)),
        row_order_(upload(stream, plan.row_order)),
        indices_(stream.gpu(), plan.packs),
        values_(stream.gpu(), std::size_t{plan.packs} * Matrix::kLoads),
        matrix_{csr.columns,         static_cast<std::uint32_t>(slices_.size()),
                plan.most_parts > 1, slices_.data(),
                row_order_.data(),   indices_.data(),
                values_.data()},
        grid_{divide_up(matrix_.slice_count, plan.slices_in_block), plan.slices_in_block * stream.gpu().wavefront,
              matrix_.has_parts ? plan.slices_in_block * unsigned{sizeof(T)} : 0} {
    sdk::launch(fill_slices<T, Index, kPack>, grid_, stream, csr, matrix_);
    // Products read the matrix before they wait for earlier kernels.
    stream.wait();
    if (plan.one_block_a_unit) plan_warming(csr);
  }

  /// Warming pays if the unit would read most cache lines more than once.
  void plan_warming(const Csr<T>& csr) {
    constexpr unsigned kLineBytes = 128;
    const sdk::Gpu& gpu = stream_.gpu();
    const auto columns =
        std::min<std::uint32_t>(csr.columns, grid_.threads * Warming::kReads * Warming::kSectorBytes / sizeof(T));
    if (csr.nonzeros / gpu.units > columns * sizeof(T) / kLineBytes * 3 / 2) warming_.columns = columns;
  }

  const sdk::Stream& stream_;
  sdk::Bytes nonzeros_;
  sdk::DeviceBuffer<Slice> slices_;
  sdk::DeviceBuffer<std::uint32_t> row_order_;
  sdk::DeviceBuffer<device::Packed<Index, kPack>> indices_;
  sdk::DeviceBuffer<device::Packed<T>> values_;
  Matrix matrix_;
  sdk::Grid grid_;
  Warming warming_{};
};

}  // namespace gpucanary::spmv
