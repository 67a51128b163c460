#include "keras/archive.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <set>

#include "base/atomic_file.h"
#include "base/paths.h"
#include "base/report.h"
#include "file_format.h"
#include "json.h"
#include "keras/arrays.h"
#include "keras/legacy.h"
#include "keras/ops.h"
#include "storage/config_json.h"
#include "tensor_file.h"

namespace candor::detail {
namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;
constexpr std::uint64_t largest_settings = 16 * mebibyte;

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// Null if the source holds no archive.
Zip open_zip(const ZipSource& source, int flags) {
  Zip zip(zip_open_from_source(source.get(), flags, nullptr), zip_discard);
  if (zip != nullptr) zip_source_keep(source.get());  // Both now own it.
  return zip;
}

void require_within(std::uint64_t size, std::uint64_t limit, const char* name,
                    const std::string& path) {
  if (size <= limit) return;
  reject_keras_file(path, fmt::format("has a {} of {} MiB, and the limit for it is {} MiB", name,
                                      size / mebibyte, limit / mebibyte));
}

std::string unpack(const Zip& zip, const char* name, std::uint64_t limit, const std::string& path) {
  zip_stat_t entry;
  if (zip_stat(zip.get(), name, ZIP_FL_NODIR, &entry) != 0) {
    reject_keras_file(path, fmt::format("has no {}", name));
  }
  require_within(entry.size, limit, name, path);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(zip.get(), entry.index, 0), zip_fclose);
  if (file == nullptr) {
    reject_keras_file(path, fmt::format("has an unreadable {}: {}", name, zip_strerror(zip.get())));
  }
  std::string bytes(entry.size, '\0');
  char beyond = 0;  // The checksum is compared by the read that meets the end.
  if (zip_fread(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes) ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    reject_keras_file(path, fmt::format("has a {} that fails its length or its checksum", name));
  }
  return bytes;
}

void tuples_to_lists(nlohmann::json& value) {
  if (!value.is_structured()) return;
  if (value.contains("class_name") && value["class_name"] == "__tuple__") {
    value = nlohmann::json(std::move(value["config"]));
  }
  if (!value.is_structured()) return;
  for (nlohmann::json& part : value) tuples_to_lists(part);
}

/// Python writes infinity and NaN as words that JSON does not have. A Config takes them as text.
std::string with_non_finite_quoted(std::string_view json) {
  constexpr auto words = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"-Infinity", "\"-inf\""}, {"Infinity", "\"inf\""}, {"NaN", "\"nan\""}});
  std::string result;
  bool quoted = false;
  while (!json.empty()) {
    const auto begins = [&](const auto& entry) { return json.starts_with(entry.first); };
    const auto* word = quoted ? words.end() : std::ranges::find_if(words, begins);
    const std::string_view piece =
        word != words.end() ? word->first : json.substr(0, json[0] == '\\' ? 2 : 1);
    if (piece == "\"") quoted = !quoted;
    result += word != words.end() ? word->second : piece;
    json.remove_prefix(piece.size());
  }
  return result;
}

nlohmann::json parse_settings(std::string text, const char* name, const std::string& path) {
  if (text.find("Infinity") != std::string::npos || text.find("NaN") != std::string::npos) {
    text = with_non_finite_quoted(text);
  }
  nlohmann::json value = parse_json(text);
  if (!value.is_object()) {
    reject_keras_file(path, fmt::format("has a {} that is no JSON object, or nests deeper than {}",
                                        name, deepest_json));
  }
  tuples_to_lists(value);
  return value;
}

/// All but the weights. `is_h5` is for the form that was the usual one before .keras.
KerasArchive archive_for(nlohmann::json model, const std::string& version, bool is_h5,
                         const std::string& path) {
  const bool is_keras_2 = version.starts_with("2.");
  if (!is_keras_2 && !version.starts_with("3.")) {
    reject_format(path,
                  fmt::format("is from Keras {:.20}, and Candor reads Keras 2 and 3", version),
                  "load it in Keras 3, and save it again");
  }
  const long minor = is_keras_2 ? 0 : std::strtol(version.c_str() + 2, nullptr, 10);
  const bool has_lost_compile =
      is_keras_2 && !model.value("compile_config", nlohmann::json()).empty();
  if (is_keras_2 || is_h5) modernize_keras_model(model, is_keras_2, path);
  return {config_of(model), {},          is_keras_2 || minor >= 16,
          minor == 16,      minor == 16, has_lost_compile};
}

/// Gives one of the files of an archive, which may have up to `limit` bytes.
using ReadPart = std::function<std::string(const char* name, std::uint64_t limit)>;

KerasArchive read_parts(const ReadPart& read, std::uint64_t largest_weights,
                        const std::string& path) {
  const auto settings = [&](const char* name) {
    return parse_settings(read(name, largest_settings), name, path);
  };
  const Config metadata = config_of(settings("metadata.json"));
  KerasArchive archive =
      archive_for(settings("config.json"), metadata["keras_version"].text(), false, path);
  archive.weights = read("model.weights.h5", largest_weights);
  if (metadata["keeps_masks"].defined()) archive.recurrence_ends_masks = false;
  return archive;
}

KerasArchive read_keras_folder(const std::string& folder) {
  if (std::error_code ignored; exists(path_of(folder) / "saved_model.pb", ignored)) {
    reject_format(folder, "is a TensorFlow SavedModel",
                  "load it with tf_keras.models.load_model, and save it as model.h5");
  }
  const auto read = [&](const char* name, std::uint64_t limit) {
    ByteReader file(path_in(folder, name));
    require_within(file.size(), limit, name, folder);
    return file.read(0, file.size());
  };
  return read_parts(read, UINT64_MAX, folder);
}

KerasArchive read_h5_model(std::string bytes, const std::string& path) {
  std::string settings = read_keras_attribute(bytes, "model_config", path);
  if (settings.empty()) {
    reject_format(path, "is an HDF5 file with no Keras model, such as a file of weights",
                  "make the model in code, and call load_keras_weights");
  }
  require_within(settings.size(), largest_settings, "model_config", path);
  KerasArchive archive =
      archive_for(parse_settings(std::move(settings), "model_config", path),
                  read_keras_attribute(bytes, "keras_version", path), true, path);
  archive.has_lost_compile = !read_keras_attribute(bytes, "training_config", path).empty();
  archive.weights = std::move(bytes);
  return archive;
}

bool is_named_as_a_count(std::string_view key) {
  return key.starts_with("num_") || key.ends_with("_dim");
}

/// A Config has one kind of number, but Keras refuses 1 for 1.0. Sizes are in lists, or are these.
void mark_floats(nlohmann::json& value) {
  static const auto& counts = *new std::set<std::string>{"axis",
                                                         "axes",
                                                         "class_id",
                                                         "decay_steps",
                                                         "depth_multiplier",
                                                         "filters",
                                                         "gradient_accumulation_steps",
                                                         "groups",
                                                         "height",
                                                         "ignore_class",
                                                         "input_dim",
                                                         "k",
                                                         "n",
                                                         "num_thresholds",
                                                         "num_tokens",
                                                         "output_dim",
                                                         "power_iterations",
                                                         "seed",
                                                         "size",
                                                         "steps_per_execution",
                                                         "units",
                                                         "warmup_steps",
                                                         "width"};
  if (!value.is_structured()) return;
  // An op's own numbers are whole, and its constants state their dtypes.
  if (value.contains("module") && value["module"].is_string() &&
      value["module"].get_ref<const std::string&>().starts_with(keras_ops_package)) {
    return;
  }
  for (auto part = value.begin(); part != value.end(); ++part) {
    if (value.is_object() && part->is_number() && !counts.contains(part.key()) &&
        !is_named_as_a_count(part.key())) {
      *part = part->get<double>();
    }
    mark_floats(*part);
  }
}

}  // namespace

void reject_keras_file(const std::string& path, const std::string& reason) {
  fail({.code = "file-damaged",
        .message = fmt::format("'{}' {}", path, reason),
        .fix = "copy it again, or write it anew in Keras 3 with model.save(\"model.keras\")"});
}

KerasArchive read_keras_archive(const std::string& path) {
  if (std::error_code ignored; is_directory(path_of(path), ignored)) {
    return read_keras_folder(path);
  }
  std::string bytes = read_whole_file(path);
  if (format_of(bytes) == FileFormat::hdf5) return read_h5_model(std::move(bytes), path);
  const ZipSource source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
                         zip_source_free);
  const Zip zip = open_zip(source, ZIP_RDONLY);
  if (zip == nullptr || zip_name_locate(zip.get(), "metadata.json", ZIP_FL_NODIR) < 0) {
    refuse_other_format(path, bytes, FileFormat::keras);
  }
  if (zip == nullptr || bytes.empty()) {
    reject_keras_file(path, bytes.starts_with("PK") ? "is a zip archive that has been cut short"
                                                    : "is not a zip archive, as Keras files are");
  }
  // Keras does not compress, and real weights hardly can be.
  const std::uint64_t largest_weights = std::max<std::uint64_t>(64 * mebibyte, 20 * bytes.size());
  return read_parts(
      [&](const char* name, std::uint64_t limit) { return unpack(zip, name, limit, path); },
      largest_weights, path);
}

void write_keras_archive(const std::string& path, const KerasArchive& archive) {
  const auto require = [&](bool succeeded) {
    if (succeeded) return;
    fail({.code = "file-unwritable",
          .message = fmt::format("the zip archive for '{}' could not be made in memory", path),
          .fix = "free some memory"});
  };
  nlohmann::json model = json_of(archive.model);
  mark_floats(model);
  const std::string settings = dump_json(model);
  const std::array<std::pair<const char*, std::string_view>, 3> entries{
      {{"metadata.json", archive.recurrence_ends_masks
                             ? R"({"keras_version": "3.16.0"})"
                             : R"({"keras_version": "3.16.0", "keeps_masks": true})"},
       {"config.json", settings},
       {"model.weights.h5", archive.weights}}};

  const ZipSource source(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Zip zip = open_zip(source, ZIP_TRUNCATE);
  require(zip != nullptr);
  for (const auto& [name, content] : entries) {
    const zip_int64_t index = zip_file_add(
        zip.get(), name, zip_source_buffer(zip.get(), content.data(), content.size(), 0), 0);
    require(index >= 0 && zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  require(zip_close(zip.get()) == 0);
  std::ignore = zip.release();

  zip_stat_t whole;
  require(zip_source_stat(source.get(), &whole) == 0 && zip_source_open(source.get()) == 0);
  std::string bytes(whole.size, '\0');
  require(zip_source_read(source.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  write_atomically(path, bytes);
}

}  // namespace candor::detail
