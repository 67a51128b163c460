#include <algorithm>
#include <bit>

#include "allocation_failure.h"
#include "base/paths.h"
#include "base/report.h"
#include "candor/ops.h"
#include "candor/readers.h"
#include "file_format.h"
#include "input_file.h"
#include "runtime/tensor_data.h"

// An IDX file is two zero bytes, a type, a rank, a 32-bit size for each axis, and the values. All
// numbers are big-endian.

namespace candor {

using namespace detail;

namespace {

constexpr std::uint64_t most_values = std::uint64_t{1} << 32;

template <class T>
T big_endian(const std::uint8_t* first) {
  std::array<std::uint8_t, sizeof(T)> bytes{};
  std::copy_n(first, sizeof(T), bytes.begin());
  if constexpr (std::endian::native == std::endian::little) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

Shape read_shape(InputFile& file, int rank) {
  if (rank > Shape::max_rank) {
    file.reject(fmt::format("has {} axes, but a tensor can have {}", rank, Shape::max_rank));
  }
  std::vector<std::int64_t> sizes;
  std::uint64_t values = 1;
  for (int axis = 0; axis < rank; ++axis) {
    std::array<std::uint8_t, 4> bytes{};
    file.read(bytes, 4 + 4 * rank);
    sizes.push_back(big_endian<std::uint32_t>(bytes.data()));
    values *= std::max<std::uint64_t>(sizes.back(), 1);
    if (values > most_values) file.reject("claims to hold more than the limit of 2^32 values");
  }
  return Shape(sizes);
}

template <class T>
Tensor read_values(InputFile& file, int rank) {
  const Shape shape = read_shape(file, rank);
  const std::size_t size = shape.elements() * sizeof(T);
  // Memory grows with what the file really holds, and not with what its header claims.
  constexpr std::size_t piece = 1 << 20;
  std::vector<std::uint8_t> bytes;
  while (bytes.size() < size) {
    const std::size_t done = bytes.size();
    bytes.resize(std::min(size, done + piece));
    file.read(std::span(bytes).subspan(done), 4 + 4 * rank + size);
  }
  file.expect_end();
  if constexpr (std::is_same_v<T, std::uint8_t>) {
    return {bytes, shape};
  } else {
    std::vector<T> values(shape.elements());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = big_endian<T>(&bytes[i * sizeof(T)]);
    }
    return {values, shape};
  }
}

Batch read_split(const std::string& folder, const std::string& prefix) {
  const std::string images_path = path_in(folder, prefix + "-images-idx3-ubyte");
  const std::string labels_path = path_in(folder, prefix + "-labels-idx1-ubyte");
  const Tensor images = load_idx(images_path);
  const Tensor labels = load_idx(labels_path);
  if (images.rank() != 3 || labels.shape() != Shape{images.shape()[0]} ||
      images.dtype() != DType::uint8 || labels.dtype() != DType::uint8) {
    fail({.code = "file-damaged",
          .message = fmt::format(
              "'{}' holds {} {} and '{}' holds {} {}, which are not images and their labels",
              images_path, images.dtype(), images.shape(), labels_path, labels.dtype(),
              labels.shape()),
          .fix = "use two uint8 files from one split: (count, height, width) and (count)"});
  }
  const Tensors both = materialize(Tensors{expand_dims(images, -1), cast(labels, DType::int32)});
  return {both[0], both[1]};
}

}  // namespace

Tensor load_idx(const std::string& file, Location where) try {
  const OpScope scope("load_idx", where);
  InputFile input(file, "the data set's own download");
  std::array<std::uint8_t, 4> header{};
  input.read(header, header.size());
  if (header[0] != 0 || header[1] != 0) {
    refuse_other_format(input.path(), FileFormat::unknown);
    input.reject("is not an IDX file: it does not start with two zero bytes");
  }
  switch (header[2]) {
    case 0x08: return read_values<std::uint8_t>(input, header[3]);
    case 0x09: return read_values<std::int8_t>(input, header[3]);
    case 0x0B: return read_values<std::int16_t>(input, header[3]);
    case 0x0C: return read_values<std::int32_t>(input, header[3]);
    case 0x0D: return read_values<float>(input, header[3]);
    case 0x0E: return read_values<double>(input, header[3]);
    default:
      input.reject(fmt::format("is not an IDX file: {:#04x} is not a type of value", header[2]));
  }
} catch (const std::bad_alloc&) {
  reject_allocation("load_idx", where);
}

LabelledImages load_mnist(const std::string& folder, Location where) try {
  const OpScope scope("load_mnist", where);
  return {read_split(folder, "train"), read_split(folder, "t10k")};
} catch (const std::bad_alloc&) {
  reject_allocation("load_mnist", where);
}

}  // namespace candor
