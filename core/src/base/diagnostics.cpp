#include "candor/diagnostics.h"

#include "base/output.h"
#include "base/report.h"

namespace candor {

std::string to_string(const Diagnostic& diagnostic) {
  // Any part may quote the user's text, or a file's.
  std::string text = detail::printable(
      fmt::format("{}[{}]: {}", diagnostic.severity == Severity::error ? "error" : "warning",
                  diagnostic.code, diagnostic.message));
  const auto add_line = [&](const std::string& line) { text += "\n  " + detail::printable(line); };
  const std::string context = diagnostic.context.empty() ? "" : "in " + diagnostic.context;
  if (diagnostic.where.file != nullptr) {
    add_line("at " + detail::describe(diagnostic.where) + (context.empty() ? "" : ", ") + context);
  } else if (!context.empty()) {
    add_line(context);
  }
  for (const std::string& fact : diagnostic.facts) add_line(fact);
  if (!diagnostic.fix.empty()) add_line("fix: " + diagnostic.fix);
  return text;
}

struct Error::Report {
  std::vector<Diagnostic> diagnostics;
  std::string text;
};

Error::Error(Diagnostic diagnostic) : Error(std::vector<Diagnostic>{std::move(diagnostic)}) {}

Error::Error(std::vector<Diagnostic> diagnostics) {
  if (diagnostics.empty()) diagnostics.emplace_back();
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (!text.empty()) text += "\n\n";
    text += to_string(diagnostic);
  }
  report_ = std::make_shared<const Report>(Report{std::move(diagnostics), std::move(text)});
}

const std::string& Error::code() const { return report_->diagnostics.front().code; }
const std::vector<Diagnostic>& Error::diagnostics() const { return report_->diagnostics; }
const char* Error::what() const noexcept { return report_->text.c_str(); }

namespace detail {

std::string Origin::path() const {
  std::string text = name;
  for (const Origin* outer = parent.get(); outer != nullptr && outer->parent != nullptr;
       outer = outer->parent.get()) {
    text.insert(0, outer->name + "/");
  }
  return text;
}

std::string describe(Location where) {
  if (where.file == nullptr) return "an unknown line";
  const std::string_view path = where.file;
  const std::string name(path.substr(path.find_last_of("/\\") + 1));
  return where.line > 0 ? name + ':' + std::to_string(where.line) : name;
}

std::string describe(const Origin& layer) {
  if (layer.made_at.file == nullptr) return fmt::format("'{}'", layer.path());
  return fmt::format("'{}' ({})", layer.path(), describe(layer.made_at));
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string list_of(std::span<const std::string> items) {
  constexpr std::size_t most = 4;
  const std::size_t shown = items.size() > most + 1 ? most : items.size();
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) {
    text += (i == 0 ? "" : i + 1 == items.size() ? " and " : ", ") + items[i];
  }
  return shown < items.size() ? fmt::format("{} and {} more", text, items.size() - shown) : text;
}

std::string describe_position(const Shape& shape, std::int64_t place) {
  std::string text;
  for (int axis = shape.rank() - 1; axis >= 0; place /= shape[axis--]) {
    text.insert(0, fmt::format("{}{}", axis > 0 ? ", " : "", place % shape[axis]));
  }
  return "[" + text + "]";
}

}  // namespace detail
}  // namespace candor
