// The layout for matrices whose vector stays in each unit's own cache, which leaves device memory as the limit.
//
// A slice is one wavefront's work: a few rows of like length, each shared by a power of two of lanes. Its entries are
// stored in the order in which the lanes read them, so loads are wide and contiguous. All rows move through the
// vector from left to right together, so the part of it in use is small. A row that would hold up the product is dealt
// out over several slices of one block, which add up their sums in shared memory.
#pragma once

#include <cstdint>
#include <limits>

#include "probes/spmv/layout.hpp"

namespace gpucanary::spmv {

struct alignas(16) Slice {
  /// A pack is what one lane takes in one step.
  std::uint32_t first_pack;
  std::uint32_t end_pack;
  /// Its rows' place in the order of rows.
  std::uint32_t first_row;
  std::uint8_t row_count;
  std::uint8_t lane_bits;
  /// Which of how many consecutive slices of one row this is.
  std::uint8_t part = 0;
  std::uint8_t parts = 1;
};

template <typename T, typename Index, unsigned kPack>
struct SlicedMatrix {
  static constexpr unsigned kValuesInLoad = 16 / sizeof(T);
  static constexpr unsigned kLoads = kPack / kValuesInLoad;

  /// Padding has the highest index.
  struct Pack {
    device::Packed<Index, kPack> columns;
    device::Packed<T> loads[kLoads];

    __device__ T& value(unsigned k) { return loads[k / kValuesInLoad].values[k % kValuesInLoad]; }
  };

  std::uint32_t columns;
  std::uint32_t slice_count;
  /// Then the slices fill whole blocks.
  bool has_parts;
  const Slice* slices;
  const std::uint32_t* row_order;
  device::Packed<Index, kPack>* indices;
  device::Packed<T>* values;

  __device__ device::Packed<T>* load_address(std::uint32_t pack, unsigned load) const {
    return values + ((pack - device::lane()) * kLoads + load * device::wavefront_width() + device::lane());
  }

  __device__ Pack fetch(std::uint32_t pack) const {
    Pack fetched;
    fetched.columns = device::load_streaming(indices + pack);
#pragma unroll
    for (unsigned load = 0; load < kLoads; ++load)
      fetched.loads[load] = device::load_streaming(load_address(pack, load));
    return fetched;
  }

  /// This skips padding, and makes an index that bad memory has changed give a wrong sum instead of a fault.
  __device__ T factor(const Pack& pack, unsigned k, const T* x) const {
    return pack.columns.values[k] < columns ? x[pack.columns.values[k]] : 0;
  }
};

__device__ inline std::uint32_t wavefront_in_grid() {
  return blockIdx.x * (blockDim.x / device::wavefront_width()) + threadIdx.x / device::wavefront_width();
}

template <typename T, typename Index, unsigned kPack>
__global__ void fill_slices(Csr<T> csr, SlicedMatrix<T, Index, kPack> matrix) {
  using Matrix = decltype(matrix);
  if (wavefront_in_grid() >= matrix.slice_count) return;
  const Slice slice = matrix.slices[wavefront_in_grid()];
  const unsigned lanes = 1U << slice.lane_bits;
  std::uint32_t entry = 0;
  std::uint32_t end = 0;
  if (device::lane() / lanes < slice.row_count) {
    const std::uint32_t row = matrix.row_order[slice.first_row + device::lane() / lanes];
    entry = csr.row_offsets[row] + slice.part * lanes + device::lane() % lanes;
    end = csr.row_offsets[row + 1];
  }
  for (std::uint32_t at = slice.first_pack + device::lane(); at < slice.end_pack; at += device::wavefront_width()) {
    typename Matrix::Pack pack;
#pragma unroll
    for (unsigned k = 0; k < kPack; ++k, entry += lanes * slice.parts) {
      pack.columns.values[k] = static_cast<Index>(entry < end ? csr.column_indices[entry] : ~0U);
      pack.value(k) = entry < end ? csr.values[entry] : 0;
    }
    device::store_streaming(matrix.indices + at, pack.columns);
#pragma unroll
    for (unsigned load = 0; load < Matrix::kLoads; ++load) {
      device::store_streaming(matrix.load_address(at, load), pack.loads[load]);
    }
  }
}

/// A unit's cache starts empty, and fills several times faster by whole lines than by scattered reads. So in a short
/// product, each thread first reads a few words of the vector, a sector apart.
struct Warming {
  static constexpr unsigned kReads = 6;
  static constexpr unsigned kSectorBytes = 32;

  std::uint32_t columns;
  /// The compiler does not know that this is 0, so it keeps the reads that are masked with it.
  std::uint32_t zero = 0;
};

template <typename T, typename Index, unsigned kPack, bool kWarms>
__global__ void __launch_bounds__(kLargestBlock)
    multiply_slices(SlicedMatrix<T, Index, kPack> matrix, Warming warming, const T* x, T* y) {
  constexpr std::uint32_t kNoRow = ~0U;
  if (wavefront_in_grid() >= matrix.slice_count) return;
  const Slice slice = device::load_streaming(matrix.slices + wavefront_in_grid());
  const unsigned lanes = 1U << slice.lane_bits;
  const unsigned position = device::lane() >> slice.lane_bits;
  const bool writes = (device::lane() & (lanes - 1)) == 0 && position < slice.row_count && slice.part == 0;
  std::uint32_t row = writes ? device::load_streaming(matrix.row_order + slice.first_row + position) : kNoRow;

  std::uint32_t at = slice.first_pack + device::lane();
  typename decltype(matrix)::Pack next{};
  if (at < slice.end_pack) next = matrix.fetch(at);
  device::wait_for_earlier_kernels();

  T warmed[Warming::kReads]{};
#pragma unroll
  for (unsigned k = 0; kWarms && k < Warming::kReads; ++k) {
    const std::uint32_t column = (k * blockDim.x + threadIdx.x) * (Warming::kSectorBytes / sizeof(T));
    if (column < warming.columns) warmed[k] = x[column];
  }

  T sum = 0;
#pragma unroll 1
  while (at < slice.end_pack) {
    auto pack = next;
    T factors[kPack];
#pragma unroll
    for (unsigned k = 0; k < kPack; ++k) factors[k] = matrix.factor(pack, k, x);
    at += device::wavefront_width();
    if (at < slice.end_pack) next = matrix.fetch(at);
#pragma unroll
    for (unsigned k = 0; k < kPack; ++k) sum = device::multiply_add(pack.value(k), factors[k], sum);
  }

#pragma unroll
  for (const T word : warmed) row |= word == 0 ? 0 : warming.zero;
  for (unsigned distance = lanes / 2; distance > 0; distance /= 2) sum += device::shuffle_down(sum, distance);
  if (matrix.has_parts) {
    T* const sums = device::shared_memory<T>() + threadIdx.x / device::wavefront_width();
    if (device::lane() == 0) *sums = sum;
    __syncthreads();
    for (unsigned part = 1; row != kNoRow && part < slice.parts; ++part) sum += sums[part];
  }
  if (row != kNoRow) y[row] = sum;
}

}  // namespace gpucanary::spmv
