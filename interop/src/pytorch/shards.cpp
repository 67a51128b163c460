#include "pytorch/shards.h"

#include <filesystem>
#include <set>

#include "base/paths.h"
#include "base/report.h"
#include "byte_reader.h"
#include "file_format.h"
#include "json.h"

namespace candor::detail {

std::vector<std::string> shards_of_index(const std::string& index) {
  constexpr std::uint64_t largest_index = std::uint64_t{1} << 26;
  refuse_other_format(index, FileFormat::json);
  ByteReader file(index);
  const nlohmann::json contents =
      file.size() <= largest_index ? parse_json(file.read(0, file.size())) : nlohmann::json();
  if (!contents.is_object() || !contents.contains("weight_map")) {
    reject_format(index, "is not an index of shards, which has a weight_map and up to 64 MiB",
                  "give the file of weights, or the index that was saved with the shards");
  }
  std::set<std::string> shards;
  for (const nlohmann::json& entry : contents["weight_map"]) {
    for (const nlohmann::json& name : entry) {  // Keras lists several for a layer that is split.
      if (!name.is_string() || path_of(name.get<std::string>()).has_parent_path()) {
        reject_format(index, "names a shard that is not a file beside it",
                      "keep the index as it was saved, in one folder with its shards");
      }
      shards.insert(text_of(path_of(index).replace_filename(path_of(name.get<std::string>()))));
    }
  }
  return {shards.begin(), shards.end()};
}

std::vector<std::string> safetensors_shards(const std::string& path) {
  std::error_code ignored;
  if (!is_directory(path_of(path), ignored)) {
    return path.ends_with(".json") ? shards_of_index(path) : std::vector{path};
  }
  const std::string whole = path_in(path, "model.safetensors");
  const std::string index = whole + ".index.json";
  return exists(path_of(index), ignored) ? shards_of_index(index) : std::vector{whole};
}

}  // namespace candor::detail
