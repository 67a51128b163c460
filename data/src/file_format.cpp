#include "file_format.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "base/paths.h"
#include "base/report.h"

namespace candor::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t format_head_bytes = 4096;

struct FormatMark {
  std::string_view bytes;
  FileFormat format;
};

constexpr auto leading_marks = std::to_array<FormatMark>({
    {"\x93NUMPY", FileFormat::npy},
    {"\x89HDF\r\n", FileFormat::hdf5},
    {"\x89PNG\r\n", FileFormat::image},
    {"\xFF\xD8\xFF", FileFormat::image},
    {"GIF87a", FileFormat::image},
    {"GIF89a", FileFormat::image},
    {"II*\0"sv, FileFormat::image},
    {"MM\0*"sv, FileFormat::image},
    {"\x80\x02\x8A\x0A", FileFormat::pickle},
    {"\x80\x04\x95", FileFormat::pickle},
    {"\x80\x05\x95", FileFormat::pickle},
    {"GGUF\x02", FileFormat::gguf},
    {"GGUF\x03", FileFormat::gguf},
    {"BZh91AY&SY", FileFormat::compressed},
    {"\xFD\x37zXZ", FileFormat::compressed},
    {"\x28\xB5\x2F\xFD", FileFormat::compressed},
    {"\xD0\xCF\x11\xE0", FileFormat::workbook},
    {"PAR1\x15", FileFormat::parquet},
    {"%PDF-1.", FileFormat::pdf},
    {"version https://git-lfs", FileFormat::lfs_pointer},
});

/// The names of an archive's first entries.
constexpr auto zip_marks = std::to_array<FormatMark>({
    {"data.pkl", FileFormat::pickle},
    {".npy", FileFormat::npz},
    {"metadata.json", FileFormat::keras},
    {"model.weights.h5", FileFormat::keras},
    {"[Content_Types].xml", FileFormat::workbook},
    {"docProps/", FileFormat::workbook},
    {"vnd.oasis.opendocument", FileFormat::workbook},
});

constexpr auto text_marks = std::to_array<FormatMark>({
    {"<!DOCTYPE html", FileFormat::web_page},
    {"<!doctype html", FileFormat::web_page},
    {"<html", FileFormat::web_page},
    {"{\"", FileFormat::json},
    {"{\n", FileFormat::json},
    {"{\r\n", FileFormat::json},
});

struct FormatAdvice {
  FileFormat format;
  const char* name;
  const char* fix;
};

constexpr auto format_advice = std::to_array<FormatAdvice>({
    {FileFormat::safetensors, "a safetensors file",
     "read it with load_model or load_weights if a Candor model saved it, with "
     "load_pytorch_weights if it is a state dict, or with load_safetensors"},
    {FileFormat::npy, "a .npy file", "read it with load_npy"},
    {FileFormat::npz, "a .npz archive", "read it with load_npz"},
    {FileFormat::keras, "a Keras file", "read it with load_keras, or with load_keras_weights"},
    {FileFormat::hdf5, "an HDF5 file",
     "read a Keras model (.h5) with load_keras, and its weights (.weights.h5) with "
     "load_keras_weights"},
    {FileFormat::onnx, "an ONNX file", "read it with load_onnx"},
    {FileFormat::json, "JSON text",
     "give a tokenizer.json to load_tokenizer, the folder of a config.json to PretrainedModel, and "
     "an "
     "index of shards to load_pytorch_weights or load_keras_weights"},
    {FileFormat::image, "a picture", "read it with load_image"},
    {FileFormat::table, "a CSV file", "read it with load_csv"},
    {FileFormat::text, "plain text", "read it with load_text"},
    {FileFormat::pickle, "a pickle, such as torch.save writes",
     "a pickle can run code, so it is never loaded: save a state dict in Python with "
     "safetensors.torch.save_file, and read that with load_pytorch_weights"},
    {FileFormat::gguf, "a GGUF file", "use the model's safetensors files"},
    {FileFormat::zip, "a zip archive", "unzip it, and read what it holds"},
    {FileFormat::compressed, "a file compressed with bzip2, xz or zstd", "unpack it first"},
    {FileFormat::workbook, "a workbook or a document",
     "save a sheet as \"CSV UTF-8\" for load_csv, or a document as plain text for load_text"},
    {FileFormat::parquet, "a Parquet table", "convert it, as with pandas' to_csv, for load_csv"},
    {FileFormat::pdf, "a PDF document", "save its contents as plain text"},
    {FileFormat::web_page, "a web page",
     "download the file itself, and not the page that shows it or asks for a login"},
    {FileFormat::lfs_pointer, "a Git LFS pointer", "fetch the file itself with git lfs pull"},
});

const FormatAdvice& advice_on(FileFormat format) {
  return *std::ranges::find(format_advice, format, &FormatAdvice::format);
}

bool has_bytes_at(std::string_view head, std::size_t place, std::string_view bytes) {
  return head.size() >= place && head.substr(place).starts_with(bytes);
}

/// ONNX has no mark, but starts with its version, and then with a producer's name or the graph.
bool starts_as_onnx(std::string_view head) {
  return head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < 32 &&
         (head[2] == '\x12' || head[2] == '\x3A');
}

/// Whether a sound file for the reader of `wanted` may look like one of `found`.
bool may_pass_for(FileFormat found, FileFormat wanted) {
  if (found == FileFormat::zip) return wanted == FileFormat::keras || wanted == FileFormat::npz;
  if (found == FileFormat::json && wanted == FileFormat::table) return true;
  return wanted == FileFormat::text && (found == FileFormat::json || found == FileFormat::web_page);
}

std::string first_bytes_of(const std::string& path) {
  if (std::error_code ignored; !is_regular_file(path_of(path), ignored)) return {};
  std::ifstream file(path_of(path), std::ios::binary);
  std::string head(format_head_bytes, '\0');
  head.resize(file.read(head.data(), std::ssize(head)).gcount());
  return head;
}

}  // namespace

FileFormat format_of(std::string_view head) {
  head = head.substr(0, format_head_bytes);
  if (has_bytes_at(head, 4, "\0\0\0\0{"sv)) return FileFormat::safetensors;
  for (const auto& [bytes, format] : leading_marks) {
    if (head.starts_with(bytes)) return format;
  }
  if (head.starts_with("PK\3\4")) {
    for (const auto& [bytes, format] : zip_marks) {
      if (head.find(bytes) != std::string_view::npos) return format;
    }
    return FileFormat::zip;
  }
  if ((head.starts_with("RIFF") && has_bytes_at(head, 8, "WEBP")) ||
      (head.starts_with("BM") && has_bytes_at(head, 6, "\0\0\0\0"sv))) {
    return FileFormat::image;
  }
  if (starts_as_onnx(head)) return FileFormat::onnx;
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  for (const auto& [bytes, format] : text_marks) {
    if (head.starts_with(bytes)) return format;
  }
  return FileFormat::unknown;
}

void refuse_other_format(const std::string& path, std::string_view head, FileFormat wanted) {
  const FileFormat found = format_of(head);
  if (found == FileFormat::unknown || found == wanted || may_pass_for(found, wanted)) return;
  const std::string is_not =
      wanted == FileFormat::unknown ? "" : fmt::format(", and not {}", advice_on(wanted).name);
  fail({.code = wanted == FileFormat::table ? "csv-layout" : "file-format",
        .message = fmt::format("'{}' is {}{}", path, advice_on(found).name, is_not),
        .fix = std::string(advice_on(found).fix)});
}

FileFormat format_of_file(const std::string& path) { return format_of(first_bytes_of(path)); }

void refuse_other_format(const std::string& path, FileFormat wanted) {
  refuse_other_format(path, first_bytes_of(path), wanted);
}

void reject_format(const std::string& path, const std::string& reason, std::string fix) {
  fail({.code = "file-format",
        .message = fmt::format("'{}' {}", path, reason),
        .fix = std::move(fix)});
}

}  // namespace candor::detail
