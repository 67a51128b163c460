#include "onnx/reading.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "base/paths.h"
#include "base/report.h"
#include "byte_reader.h"
#include "imported/graph.h"
#include "runtime/tensor_data.h"

namespace candor::detail {
namespace {

namespace fs = std::filesystem;

/// Links are followed first, so none leads out of the folder. If the model is itself a link, as in
/// the hub's cache, the folder where it really lies serves too.
fs::path external_file(const fs::path& model, const std::string& location) {
  std::error_code error;
  fs::path file = fs::weakly_canonical(model.parent_path() / path_of(location), error);
  const auto lies_in = [&](const fs::path& folder) {
    return !error && std::ranges::mismatch(folder, file).in1 == folder.end();
  };
  if (error || (!lies_in(fs::canonical(model.parent_path(), error)) &&
                !lies_in(fs::canonical(model, error).parent_path()))) {
    fail({.code = "file-format",
          .message =
              fmt::format("the external data '{}' is not inside the model's folder", location),
          .fix = "put the data file itself, and not a link to it, beside the model"});
  }
  return file;
}

std::uint64_t byte_count_from(const std::string& text) {
  std::uint64_t count = 0;
  const char* end = text.data() + text.size();
  if (const auto read = std::from_chars(text.data(), end, count);
      read.ec != std::errc() || read.ptr != end) {
    reject_onnx_file(fmt::format("'{}' is no offset or length", text));
  }
  return count;
}

std::string external_bytes(const onnx::TensorProto& stored, const fs::path& model,
                           std::uint64_t size) {
  std::map<std::string, std::string> entries{{"offset", "0"}, {"length", std::to_string(size)}};
  for (const auto& entry : stored.external_data()) entries[entry.key()] = entry.value();
  ByteReader file(text_of(external_file(model, entries["location"])));
  const std::uint64_t offset = byte_count_from(entries["offset"]);
  if (byte_count_from(entries["length"]) != size || offset > file.size() ||
      size > file.size() - offset) {
    reject_onnx_file(fmt::format("'{}' lacks the values of '{}'", file.path(), stored.name()));
  }
  return file.read(offset, offset + size);
}

/// The low `width` bytes of each. Short types are stored one to an int32.
template <class Numbers>
std::string packed_bytes(const Numbers& numbers, std::size_t width) {
  std::string bytes;
  for (const auto& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return bytes;
}

std::string listed_bytes(const onnx::TensorProto& stored, DType dtype) {
  if (dtype == DType::float32) return packed_bytes(stored.float_data(), 4);
  if (dtype == DType::float64) return packed_bytes(stored.double_data(), 8);
  if (dtype == DType::int64) return packed_bytes(stored.int64_data(), 8);
  return packed_bytes(stored.int32_data(), size_of(dtype));
}

}  // namespace

void reject_onnx_file(const std::string& problem) {
  fail({.code = "file-damaged",
        .message = "the ONNX file is damaged: " + problem,
        .fix = "export or download it again"});
}

DType onnx_dtype(int type, const std::string& name) {
  if (const std::optional<DType> dtype = imported::dtype_for(type)) return *dtype;
  const std::string known = type != 0 && onnx::TensorProto::DataType_IsValid(type)
                                ? onnx::TensorProto::DataType_Name(type)
                                : fmt::format("numbered {}", type);
  fail({.code = "not-convertible",
        .message = fmt::format("'{}' has the ONNX type {}, which tensors cannot hold", name, known),
        .fix = "export the model in floats, int32, int64, uint8 and bool, and not quantized"});
}

Tensor take_onnx_tensor(onnx::TensorProto& stored, const fs::path& model) {
  const DType dtype = onnx_dtype(stored.data_type(), stored.name());
  const Shape shape(std::vector<std::int64_t>(stored.dims().begin(), stored.dims().end()));
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size >= least_symbol; })) {
    reject_onnx_file(fmt::format("'{}' has an axis of 2^30 or more", stored.name()));
  }
  check_sizes(shape);
  const std::uint64_t size = shape.elements() * size_of(dtype);
  std::string bytes = std::move(*stored.mutable_raw_data());
  if (stored.data_location() == onnx::TensorProto::EXTERNAL) {
    bytes = external_bytes(stored, model, size);
  } else if (bytes.empty()) {
    bytes = listed_bytes(stored, dtype);
  }
  if (bytes.size() != size) {
    reject_onnx_file(
        fmt::format("'{}' has {} bytes for the shape {}", stored.name(), bytes.size(), shape));
  }
  if (dtype == DType::boolean) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return make_tensor(shape, dtype, [&](std::span<std::byte> values) {
    std::ranges::copy(std::as_bytes(std::span(bytes)), values.begin());
  });
}

}  // namespace candor::detail
