// Cuts a matrix into the bands of band_kernels.hpp.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "probes/spmv/band_kernels.hpp"

namespace gpucanary::spmv {

/// Gives a row one spare sum for each multiple of what would be a long row in this matrix.
inline RowOffsets plan_spares(const sdk::Gpu& gpu, const RowOffsets& offsets) {
  constexpr std::uint32_t kMostSpares = 63;
  const auto long_row = static_cast<std::uint32_t>(offsets.back() / offsets.size() * 2 + 16);
  RowOffsets spare_offsets(offsets.size());
  for (std::size_t row = 1; row < offsets.size(); ++row) {
    leave_now_and_then(gpu, row);
    spare_offsets[row] = spare_offsets[row - 1] + std::min((offsets[row] - offsets[row - 1]) / long_row, kMostSpares);
  }
  return spare_offsets;
}

/// Bands of about equal work, the same number for each unit.
inline std::vector<Band> plan_bands(const sdk::Gpu& gpu, const RowOffsets& offsets, const RowOffsets& spare_offsets,
                                    std::uint32_t most_sums) {
  const auto rows = static_cast<std::uint32_t>(offsets.size() - 1);
  const auto work_before = [&](std::uint32_t row) { return std::uint64_t{offsets[row]} + row; };
  const auto sums_before = [&](std::uint32_t row) { return spare_offsets[row] + row; };
  // The slack lets a band of short rows hold as much work as the others.
  const std::uint32_t wanted = divide_up(sums_before(rows), most_sums / 8 * 7 * gpu.units) * gpu.units;
  std::vector<Band> bands;
  for (std::uint32_t row = 0; row < rows;) {
    gpu.leave_if_cancelled();
    const std::uint64_t share = work_before(rows) * (bands.size() + 1) / wanted;
    const std::uint32_t first = row++;
    while (row < rows && sums_before(row + 1) - sums_before(first) <= most_sums && work_before(row) < share) ++row;
    bands.push_back({first, row - first, spare_offsets[first], spare_offsets[row] - spare_offsets[first]});
  }
  return bands;
}

/// Turns the buckets' counts into starts, with a new run wherever a column's high bits change. Returns the end.
inline std::uint32_t place_buckets(const sdk::Gpu& gpu, const Buckets& buckets, std::vector<std::uint32_t>& counts,
                                   std::vector<Band>& bands) {
  const std::uint32_t with_same_high_bits = 1U << (kColumnBits - buckets.column_bits);
  std::uint32_t next = 0;
  auto count = counts.begin();
  for (Band& band : bands) {
    gpu.leave_if_cancelled();
    band.first_entry = next;
    for (std::uint32_t bucket = 1; bucket <= buckets.in_band; ++bucket) {
      const std::uint32_t entries = std::exchange(*count++, next);
      next += entries;
      if ((bucket & (with_same_high_bits - 1)) == 0 || bucket == buckets.in_band) next = divide_up(next, kRun) * kRun;
    }
    band.end_entry = next;
  }
  return next;
}

template <typename T>
class Bands : public Layout<T> {
 public:
  Bands(const sdk::Stream& stream, const Csr<T>& csr, const RowOffsets& offsets)
      : stream_(stream),
        bytes_(csr.nonzeros * (sizeof(T) + sizeof(std::uint32_t)) + csr.nonzeros / kRun * sizeof(std::uint32_t)) {
    const sdk::Gpu& gpu = stream.gpu();
    const RowOffsets spare_offsets = plan_spares(gpu, offsets);
    std::vector<Band> bands = plan_bands(gpu, offsets, spare_offsets, kSharedBytes / sizeof(T));
    grid_ = {static_cast<unsigned>(bands.size()), largest_block(gpu)};
    for (const Band& band : bands) {
      grid_.shared_bytes = std::max<unsigned>(grid_.shared_bytes, (band.rows + band.spares) * sizeof(T));
    }
    matrix_ = {csr.columns, bands_.emplace(upload(stream, bands)).data(),
               spares_.emplace(gpu, spare_offsets.back()).data()};

    // A bucket is a cache line at least, and holds a few entries.
    const std::uint64_t columns_for_four = std::uint64_t{4} * csr.columns * bands.size() / (csr.nonzeros + 1);
    const auto column_bits = std::clamp<unsigned>(std::bit_width(columns_for_four), 4, kColumnBits);
    const std::uint32_t in_band = ((csr.columns - 1) >> column_bits) + 1;
    const sdk::DeviceBuffer<std::uint32_t> cursors(gpu, bands.size() * in_band);
    const sdk::DeviceBuffer<std::uint32_t> spares = upload(stream, spare_offsets);
    const Buckets buckets{column_bits, in_band, cursors.data(), spares.data()};
    stream.fill_bytes(cursors.data(), 0, cursors.size());
    sort(csr, buckets);

    std::vector<std::uint32_t> starts = cursors.read(stream);
    const std::uint32_t entries = place_buckets(gpu, buckets, starts, bands);
    stream.copy(cursors.data(), starts.data(), starts.size());
    stream.copy(bands_->data(), bands.data(), bands.size());
    matrix_.run_columns = run_columns_.emplace(gpu, entries / kRun).data();
    matrix_.keys = keys_.emplace(gpu, entries).data();
    matrix_.values = values_.emplace(gpu, entries).data();
    stream.fill_bytes(matrix_.keys, 0xff, entries);
    stream.fill_bytes(matrix_.values, 0, entries);
    sort(csr, buckets);
  }

  void multiply(const T* x, T* y) const override { launch_product<multiply_bands<T>>(grid_, stream_, matrix_, x, y); }
  sdk::Bytes bytes() const override { return bytes_; }

 private:
  static constexpr unsigned kSharedBytes = 48 << 10;

  /// In parts of a few milliseconds, so that a cancelled probe does not wait long.
  void sort(const Csr<T>& csr, const Buckets& buckets) const {
    const unsigned parts = csr.nonzeros / (1 << 24) + 1;
    for (unsigned part = 0; part < parts; ++part) {
      sdk::launch(sort_into_bands<T>, {grid_.blocks, std::min(grid_.threads, 512U)}, stream_, csr, buckets, matrix_,
                  part, parts);
      stream_.wait();
    }
  }

  const sdk::Stream& stream_;
  sdk::Bytes bytes_;
  std::optional<sdk::DeviceBuffer<Band>> bands_;
  std::optional<sdk::DeviceBuffer<Spare>> spares_;
  std::optional<sdk::DeviceBuffer<std::uint32_t>> run_columns_;
  std::optional<sdk::DeviceBuffer<std::uint32_t>> keys_;
  std::optional<sdk::DeviceBuffer<T>> values_;
  BandedMatrix<T> matrix_{};
  sdk::Grid grid_;
};

}  // namespace gpucanary::spmv
