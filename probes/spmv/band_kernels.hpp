// The layout for wide, sparse matrices, where each read of the vector would fetch a cache line for one value.
//
// A band is one block's work: thousands of consecutive rows, whose sums are kept in shared memory. Its entries are
// sorted by column, so neighbours share cache lines, and all blocks move through the vector together.
#pragma once

#include <cstdint>

#include "probes/runtime/shared_add.hpp"
#include "probes/spmv/layout.hpp"

namespace gpucanary::spmv {

/// An entry's key holds the sum that it adds to, and the low bits of its column. A run of entries shares the high bits.
inline constexpr unsigned kColumnBits = 16;
inline constexpr std::uint32_t kColumnMask = (1U << kColumnBits) - 1;
inline constexpr std::uint32_t kPaddingKey = ~0U;
inline constexpr unsigned kRun = 32;

struct Band {
  std::uint32_t first_row;
  std::uint32_t rows;
  /// Threads that add to one sum must take turns, so a long row also has spare sums. They follow the rows' own.
  std::uint32_t first_spare;
  std::uint32_t spares;
  std::uint32_t first_entry;
  std::uint32_t end_entry;
};

/// A row's first spare sum names the row, within its band, and how many it has. Its others have a count of 0.
struct alignas(4) Spare {
  std::uint16_t row;
  std::uint16_t count;
};

template <typename T>
struct BandedMatrix {
  std::uint32_t columns;
  const Band* bands;
  Spare* spares;
  std::uint32_t* run_columns;
  std::uint32_t* keys;
  T* values;
};

/// The state of a counting sort, whose buckets are 2^column_bits columns of one band.
struct Buckets {
  unsigned column_bits;
  std::uint32_t in_band;
  std::uint32_t* cursors;
  /// Each row's first spare sum.
  const std::uint32_t* spare_offsets;
};

/// One pass of the sort, over one of `parts` shares of each band's rows. While the matrix has no keys, it only counts.
template <typename T>
__global__ void sort_into_bands(Csr<T> csr, Buckets buckets, BandedMatrix<T> matrix, unsigned part, unsigned parts) {
  constexpr unsigned kLanes = 8;
  const Band band = matrix.bands[blockIdx.x];
  std::uint32_t* const cursors = buckets.cursors + std::size_t{blockIdx.x} * buckets.in_band;
  const std::uint32_t* const offsets = csr.row_offsets + band.first_row;
  const std::uint32_t* const spare_offsets = buckets.spare_offsets + band.first_row;
  for (std::uint32_t row = part + threadIdx.x / kLanes * parts; row < band.rows; row += blockDim.x / kLanes * parts) {
    const std::uint32_t spares = spare_offsets[row + 1] - spare_offsets[row];
    for (std::uint32_t entry = offsets[row] + threadIdx.x % kLanes; entry < offsets[row + 1]; entry += kLanes) {
      const std::uint32_t column = csr.column_indices[entry];
      const std::uint32_t place = device::atomic_add(cursors + (column >> buckets.column_bits), 1);
      if (!matrix.keys) continue;
      std::uint32_t sum = row;
      if (const std::uint32_t turn = entry % (spares + 1); turn < spares) {
        matrix.spares[spare_offsets[row] + turn] = {static_cast<std::uint16_t>(row),
                                                    static_cast<std::uint16_t>(turn == 0 ? spares : 0)};
        sum = band.rows + spare_offsets[row] + turn - band.first_spare;
      }
      if (place % kRun == 0) matrix.run_columns[place / kRun] = column & ~kColumnMask;
      matrix.keys[place] = sum << kColumnBits | (column & kColumnMask);
      matrix.values[place] = csr.values[entry];
    }
  }
}

/// A thread's next few entries, which are a block apart.
template <typename T>
struct BandEntries {
  static constexpr unsigned kCount = 3;

  std::uint32_t keys[kCount];
  std::uint32_t run_columns[kCount];
  T values[kCount];

  __device__ BandEntries(const BandedMatrix<T>& matrix, std::uint32_t first, std::uint32_t end) {
#pragma unroll
    for (unsigned k = 0; k < kCount; ++k) {
      const std::uint32_t entry = first + k * blockDim.x;
      keys[k] = entry < end ? device::load_streaming(matrix.keys + entry) : kPaddingKey;
      run_columns[k] = entry < end ? device::load_read_only(matrix.run_columns + entry / kRun) : 0;
      values[k] = entry < end ? device::load_streaming(matrix.values + entry) : 0;
    }
  }
};

template <typename T>
__global__ void __launch_bounds__(kLargestBlock) multiply_bands(BandedMatrix<T> matrix, const T* x, T* y) {
  constexpr unsigned kCount = BandEntries<T>::kCount;
  const Band band = matrix.bands[blockIdx.x];
  std::uint32_t first = band.first_entry + threadIdx.x;
  BandEntries<T> next(matrix, first, band.end_entry);
  T* const sums = device::shared_memory<T>();
  const std::uint32_t sum_count = band.rows + band.spares;
  for (std::uint32_t sum = threadIdx.x; sum < sum_count; sum += blockDim.x) sums[sum] = 0;
  __syncthreads();
  device::wait_for_earlier_kernels();

  while (first < band.end_entry) {
    const BandEntries<T> entries = next;
    T factors[kCount];
    // The tests skip padding, and make a key that bad memory has changed give a wrong sum instead of a fault.
#pragma unroll
    for (unsigned k = 0; k < kCount; ++k) {
      const std::uint32_t column = entries.run_columns[k] | (entries.keys[k] & kColumnMask);
      factors[k] = entries.keys[k] >> kColumnBits < sum_count && column < matrix.columns ? x[column] : 0;
    }
    first += kCount * blockDim.x;
    next = {matrix, first, band.end_entry};
#pragma unroll
    for (unsigned k = 0; k < kCount; ++k) {
      const std::uint32_t sum = entries.keys[k] >> kColumnBits;
      if (sum < sum_count) device::add_shared(sums + sum, device::multiply_add(entries.values[k], factors[k], T{0}));
    }
  }

  __syncthreads();
  for (std::uint32_t spare = threadIdx.x; spare < band.spares; spare += blockDim.x) {
    const auto [row, count] = matrix.spares[band.first_spare + spare];
    T sum = 0;
#pragma unroll 8
    for (unsigned k = 0; k < count; ++k) sum += sums[band.rows + spare + k];
    if (count > 0) sums[row] += sum;
  }
  __syncthreads();
  for (std::uint32_t row = threadIdx.x; row < band.rows; row += blockDim.x) {
    device::store_streaming(y + band.first_row + row, sums[row]);
  }
}

}  // namespace gpucanary::spmv
