#include "base/report.h"
#include "text/unicode/properties.h"

namespace candor::detail::unicode {
namespace {

[[noreturn]] void reject() {
  reject_absent("TextVectorization", {"CANDOR_TEXT", "libutf8proc-dev and libpcre2-dev"});
}

}  // namespace

bool is_punctuation(std::int32_t /*code*/) { reject(); }
bool is_white_space(std::int32_t /*code*/) { reject(); }
std::int32_t lower_case(std::int32_t /*code*/) { reject(); }
void append_character(std::string& /*text*/, std::int32_t /*code*/) { reject(); }

}  // namespace candor::detail::unicode
