#include "base/report.h"
#include "candor/tokenizer.h"

namespace candor {

constexpr detail::OptionalPart tokenizer_part{"CANDOR_TEXT", "libutf8proc-dev and libpcre2-dev"};

Tokenizer load_tokenizer(const std::string& /*source*/, Location where) {
  detail::reject_absent("load_tokenizer", tokenizer_part, where);
}

// As none can be made, these are never called. They let a program that names them be linked.

using Texts = std::vector<std::string>;
TokenBatch Tokenizer::operator()(const Texts&, const TokenizeOptions&, Location) const {
  return {};
}
TokenBatch Tokenizer::encode_pairs(const Texts&, const Texts&, const TokenizeOptions&,
                                   Location) const {
  return {};
}
Tensor Tokenizer::encode(std::string_view, const TokenizeOptions&, Location) const { return {}; }
std::string Tokenizer::decode(const Tensor&, const DetokenizeOptions&, Location) const {
  return {};
}
std::optional<std::int32_t> Tokenizer::token_to_id(std::string_view) const { return {}; }
std::optional<std::string> Tokenizer::id_to_token(std::int64_t) const { return {}; }
std::int64_t Tokenizer::vocabulary_size() const { return {}; }
std::int32_t Tokenizer::pad_token_id() const { return {}; }
std::optional<std::int32_t> Tokenizer::eos_token_id() const { return {}; }
void Tokenizer::save(const std::string&, Location) const {}

}  // namespace candor
