#include "npy.h"

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "allocation_failure.h"
#include "base/dtypes.h"
#include "base/report.h"
#include "candor/ops.h"
#include "candor/readers.h"
#include "file_format.h"
#include "npy_header.h"
#include "runtime/tensor_data.h"

namespace candor {

using namespace detail;

namespace {

/// Reads values of type `Saved` as `Stored`, in the file's own order.
template <class Saved, class Stored>
Tensor read_npy_values(InputFile& file, const NpyHeader& header) {
  using Bytes = std::array<std::uint8_t, sizeof(Saved)>;
  const char foreign_order = std::endian::native == std::endian::little ? '>' : '<';
  const bool swapped = header.descr.front() == foreign_order;
  const std::size_t count = header.shape.elements();

  // Memory grows with what the file really holds, and not with what its header claims.
  constexpr std::size_t most_at_once = 1 << 16;
  std::vector<Bytes> piece;
  std::vector<Stored> values;
  double too_large = 0;
  while (values.size() < count) {
    const std::size_t done = values.size();
    piece.resize(std::min(most_at_once, count - done));
    file.read({reinterpret_cast<std::uint8_t*>(piece.data()), piece.size() * sizeof(Saved)},
              header.bytes + count * sizeof(Saved));
    values.resize(done + piece.size());
    for (std::size_t i = 0; i < piece.size(); ++i) {
      if (swapped) std::ranges::reverse(piece[i]);
      const auto value = std::bit_cast<Saved>(piece[i]);
      if constexpr (std::is_integral_v<Saved>) {
        if (!std::in_range<Stored>(value)) {
          reject_format(file.path(), fmt::format("holds {}, which is beyond int32", value),
                        "save it as int64, and load it with {.keep_dtype = true}");
        }
      }
      values[done + i] = static_cast<Stored>(value);  // NOLINT(bugprone-signed-char-misuse)
      if constexpr (std::is_same_v<Saved, double>) {
        if (std::isinf(values[done + i]) && std::isfinite(value)) too_large = value;
      }
    }
  }
  file.expect_end();
  if (too_large != 0) {
    warn({.code = "non-finite-data",
          .message = fmt::format("'{}' holds {}, which becomes infinite as a float32", file.path(),
                                 too_large),
          .fix = "load it with {.keep_dtype = true}, or replace such values if they mark gaps"});
  }
  const Shape flat{static_cast<std::int64_t>(count)};
  if constexpr (stored_as<Stored> != dtype_of<Stored>) return {values, flat, stored_as<Stored>};
  return {values, flat};
}

Tensor read_npy_array(InputFile& file, const NpyHeader& header, bool keep_dtype) {
  std::string_view type = header.descr;
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (keep_dtype) {
    if (type == "i8") return read_npy_values<std::int64_t, std::int64_t>(file, header);
    if (type == "f8") return read_npy_values<double, double>(file, header);
    if (type == "f2") {
      return cast(read_npy_values<Eigen::half, float>(file, header), DType::float16);
    }
  }
  if (type == "b1") return read_npy_values<std::uint8_t, std::uint8_t>(file, header) != 0;
  if (type == "u1") return read_npy_values<std::uint8_t, std::uint8_t>(file, header);
  if (type == "u2") return read_npy_values<std::uint16_t, std::int32_t>(file, header);
  if (type == "u4") return read_npy_values<std::uint32_t, std::int32_t>(file, header);
  if (type == "u8") return read_npy_values<std::uint64_t, std::int32_t>(file, header);
  if (type == "i1") return read_npy_values<std::int8_t, std::int32_t>(file, header);
  if (type == "i2") return read_npy_values<std::int16_t, std::int32_t>(file, header);
  if (type == "i4") return read_npy_values<std::int32_t, std::int32_t>(file, header);
  if (type == "i8") return read_npy_values<std::int64_t, std::int32_t>(file, header);
  if (type == "f2") return read_npy_values<Eigen::half, float>(file, header);
  if (type == "f4") return read_npy_values<float, float>(file, header);
  if (type == "f8") return read_npy_values<double, float>(file, header);
  const std::string reason =
      type.starts_with('O')
          ? "holds pickled Python objects, which are never loaded"
          : fmt::format("holds the type '{:.20}', which no tensor has", header.descr);
  reject_format(file.path(), reason,
                "save an array of booleans, integers or real numbers, as with astype(\"float32\")");
}

}  // namespace

Tensor detail::read_npy(InputFile& file, const NpyOptions& options) {
  const NpyHeader header = read_npy_header(file);
  const Tensor values = read_npy_array(file, header, options.keep_dtype);
  if (!header.fortran_order) return materialize(Tensors(reshape(values, header.shape)));
  std::vector<std::int64_t> reversed(header.shape.begin(), header.shape.end());
  std::ranges::reverse(reversed);
  return materialize(Tensors(transpose(reshape(values, Shape(reversed)))));
}

Tensor load_npy(const std::string& file, Location where) {
  return load_npy(file, NpyOptions(), where);
}

Tensor load_npy(const std::string& file, const NpyOptions& options, Location where) try {
  const OpScope scope("load_npy", where);
  InputFile input(file);
  return read_npy(input, options);
} catch (const std::bad_alloc&) {
  reject_allocation("load_npy", where);
}

}  // namespace candor
