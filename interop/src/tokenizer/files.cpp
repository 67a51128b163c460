#include <filesystem>

#include "allocation_failure.h"
#include "base/atomic_file.h"
#include "base/paths.h"
#include "base/report.h"
#include "candor/tokenizer.h"
#include "hub.h"
#include "input_file.h"
#include "tokenizer/parts.h"

namespace candor {

using namespace detail;

namespace {

constexpr const char* tokenizer_name = "tokenizer.json";
constexpr const char* tokenizer_config_name = "tokenizer_config.json";

std::string read_tokenizer_text(const std::string& path) {
  InputFile file(path);
  std::string text;
  std::vector<std::uint8_t> block(1 << 16);
  while (const std::size_t count = file.read_some(block)) {
    text.append(reinterpret_cast<const char*>(block.data()), count);
    if (text.size() > (1U << 28)) file.reject("is longer than the limit of 256 MiB");
  }
  return text;
}

TokenizerFiles read_tokenizer_files(const std::string& source) {
  const std::filesystem::path place = path_of(source);
  std::error_code ignored;
  const bool is_file =
      exists(place, ignored) ? !is_directory(place, ignored) : source.ends_with(".json");
  TokenizerFiles files;
  files.path = is_file ? source : hub_file(source, tokenizer_name);
  files.json = read_tokenizer_text(files.path);
  std::optional<std::string> config;
  if (!is_file) {
    config = find_hub_file(source, tokenizer_config_name);
  } else if (place.filename() == tokenizer_name) {
    config = local_hub_file(text_of(absolute(place, ignored).parent_path()), tokenizer_config_name);
  }
  if (config) files.config = read_tokenizer_text(*config);
  return files;
}

}  // namespace

Tokenizer load_tokenizer(const std::string& source, Location where) {
  const OpScope scope("load_tokenizer", where);
  return Tokenizer(
      catching_bad_alloc([&] { return parse_tokenizer(read_tokenizer_files(source)); }));
}

void Tokenizer::save(const std::string& folder, Location where) const {
  const OpScope scope("save", where);
  const TokenizerFiles& files = parts_->files;
  write_atomically(path_in(folder, tokenizer_name), files.json);
  if (!files.config.empty()) write_atomically(path_in(folder, tokenizer_config_name), files.config);
}

}  // namespace candor
