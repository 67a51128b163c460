#include <algorithm>
#include <array>

#include "base/report.h"
#include "candor/vocabulary.h"
#include "text/token_table.h"
#include "text/unicode/properties.h"
#include "text/vocabulary_file.h"
#include "utf8.h"

namespace candor {

using namespace detail;

namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 4> standardize_names{"lower_and_strip_punctuation", "lower",
                                                            "strip_punctuation", "none"};
constexpr std::array<std::string_view, 3> text_split_names{"whitespace", "character", "none"};

template <class Enum>
Enum text_option_named(const char* kind, const std::string& name,
                       std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) reject_name(kind, name, names);
  return static_cast<Enum>(found - names.begin());
}

/// Calls `use` with each standardized token, none of which is empty.
template <class Use>
void for_each_token(std::string_view text, const TextVectorizationOptions& options, Use use) {
  const bool does_both = options.standardize == Standardize::lower_and_strip_punctuation;
  const bool lowers = does_both || options.standardize == Standardize::lower;
  const bool strips = does_both || options.standardize == Standardize::strip_punctuation;
  std::string token;
  for (std::string_view rest = text; !rest.empty();) {
    const std::int32_t code = take_character(rest).code;
    if (code < 0) {
      fail({.code = "text-encoding",
            .message = fmt::format("the text '{:.60}' is not UTF-8", visible_characters(text)),
            .fix = "convert it; for a file in Latin-1, iconv -f latin1 -t utf-8 does it"});
    }
    if (strips && unicode::is_punctuation(code)) continue;
    const bool ends_word = options.split == TextSplit::whitespace && unicode::is_white_space(code);
    if (!ends_word) unicode::append_character(token, lowers ? unicode::lower_case(code) : code);
    if (token.empty() || (!ends_word && options.split != TextSplit::character)) continue;
    use(token);
    token.clear();
  }
  if (!token.empty()) use(token);
}

StringLookup lookup_for(TextVectorizationOptions& options, Location where) {
  const OpScope scope("TextVectorization", where);
  if (options.output_sequence_length) {
    require_positive("output_sequence_length",
                     static_cast<double>(*options.output_sequence_length));
  }
  return StringLookup({.max_tokens = options.max_tokens,
                       .mask_token = "",
                       .vocabulary = std::exchange(options.vocabulary, {})});
}

}  // namespace

TextVectorization::TextVectorization(TextVectorizationOptions options, Location where)
    : options_(std::move(options)), lookup_(lookup_for(options_, where)) {}

void TextVectorization::adapt(const std::vector<std::string>& texts, Location where) {
  const OpScope scope("adapt", where);
  TokenCounts counts;
  for (const std::string& text : texts) {
    for_each_token(text, options_, [&](const std::string& token) { ++counts[token]; });
  }
  lookup_.table_ = std::make_shared<const TokenTable>(lookup_.options_, std::move(counts));
}

std::vector<std::int32_t> TextVectorization::ids_of(std::string_view text) const {
  const TokenTable& table = lookup_.table();
  std::vector<std::int32_t> ids;
  for_each_token(text, options_,
                 [&](const std::string& token) { ids.push_back(table.id_of(token)); });
  if (options_.output_sequence_length) ids.resize(*options_.output_sequence_length);
  return ids;
}

Tensor TextVectorization::encode(std::string_view text, Location where) const {
  const OpScope scope("encode", where);
  const std::vector<std::int32_t> ids = ids_of(text);
  return {ids, {std::ssize(ids)}};
}

Tensor TextVectorization::operator()(const std::vector<std::string>& texts, Location where) const {
  const OpScope scope("TextVectorization", where);
  std::vector<std::vector<std::int32_t>> rows;
  rows.reserve(texts.size());
  std::int64_t length = options_.output_sequence_length.value_or(0);
  for (const std::string& text : texts) {
    length = std::max<std::int64_t>(length, std::ssize(rows.emplace_back(ids_of(text))));
  }
  std::vector<std::int32_t> ids(rows.size() * length);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::ranges::copy(rows[i], ids.begin() + i * length);
  }
  return {ids, {std::ssize(rows), length}};
}

std::string TextVectorization::decode(const Tensor& ids, Location where) const {
  const OpScope scope("decode", where);
  std::string text;
  for (const std::string& token : lookup_.decode(ids)) {
    if (!text.empty() && !token.empty() && options_.split != TextSplit::character) text += ' ';
    text += token;
  }
  return text;
}

void TextVectorization::save(const std::string& path, Location where) const {
  const OpScope scope("save", where);
  write_vocabulary_file(
      path, "TextVectorization",
      {{"max_tokens", json_or_null(options_.max_tokens)},
       {"standardize", standardize_names.at(static_cast<std::size_t>(options_.standardize))},
       {"split", text_split_names.at(static_cast<std::size_t>(options_.split))},
       {"output_sequence_length", json_or_null(options_.output_sequence_length)},
       {"vocabulary", get_vocabulary()}});
}

TextVectorization load_text_vectorization(const std::string& path, Location where) {
  const OpScope scope("load_text_vectorization", where);
  TextVectorizationOptions options;
  read_vocabulary_file(path, "TextVectorization", [&](const nlohmann::json& saved) {
    read_unless_null(saved.at("max_tokens"), options.max_tokens);
    options.standardize = text_option_named<Standardize>(
        "standardization", saved.at("standardize").get<std::string>(), standardize_names);
    options.split = text_option_named<TextSplit>("split", saved.at("split").get<std::string>(),
                                                 text_split_names);
    read_unless_null(saved.at("output_sequence_length"), options.output_sequence_length);
    saved.at("vocabulary").get_to(options.vocabulary);
  });
  return TextVectorization(std::move(options));
}

}  // namespace candor
