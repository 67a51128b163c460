#include "cifar10.h"

#include <array>

#include "allocation_failure.h"
#include "base/paths.h"
#include "base/report.h"
#include "candor/readers.h"
#include "runtime/tensor_data.h"

namespace candor {

using namespace detail;

namespace {

// A file is 10,000 records: a label, then the red, green and blue planes of a 32x32 image.
constexpr std::int64_t records_in_file = 10'000;
constexpr std::int64_t side = 32;
constexpr std::int64_t plane = side * side;
constexpr std::int64_t image_bytes = 3 * plane;
constexpr int classes = 10;

void read_file(InputFile& file, std::int64_t records, std::span<std::byte> pixels,
               std::vector<std::int32_t>& labels) {
  std::array<std::uint8_t, 1 + image_bytes> record{};
  const std::uint8_t* const planes = &record[1];
  std::byte* out = pixels.data();
  for (std::int64_t i = 0; i < records; ++i) {
    file.read(record, records * record.size());
    if (record[0] >= classes) {
      file.reject(
          fmt::format("is damaged, or is not CIFAR-10's binary version: record {} has the "
                      "label {}, but labels are 0..9",
                      i, record[0]));
    }
    labels.push_back(record[0]);
    for (std::int64_t pixel = 0; pixel < plane; ++pixel) {
      for (int colour = 0; colour < 3; ++colour) {
        *out++ = std::byte{planes[colour * plane + pixel]};
      }
    }
  }
  file.expect_end();
}

}  // namespace

Batch detail::read_cifar10_files(std::span<InputFile> files, std::int64_t records_in_each) {
  const std::int64_t count = std::ssize(files) * records_in_each;
  std::vector<std::int32_t> labels;
  const Tensor images =
      make_tensor({count, side, side, 3}, DType::uint8, [&](std::span<std::byte> pixels) {
        for (InputFile& file : files) {
          read_file(file, records_in_each, pixels.subspan(labels.size() * image_bytes), labels);
        }
      });
  return {images, Tensor(labels, {count})};
}

LabelledImages load_cifar10(const std::string& folder, Location where) try {
  const OpScope scope("load_cifar10", where);
  std::vector<InputFile> files;  // All are opened first, so that a missing one is reported at once.
  for (const char* name : {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin",
                           "data_batch_4.bin", "data_batch_5.bin", "test_batch.bin"}) {
    files.emplace_back(path_in(folder, name),
                       "the folder cifar-10-batches-bin in cifar-10-binary.tar.gz");
  }
  return {read_cifar10_files(std::span(files).first(5), records_in_file),
          read_cifar10_files(std::span(files).last(1), records_in_file)};
} catch (const std::bad_alloc&) {
  reject_allocation("load_cifar10", where);
}

}  // namespace candor
