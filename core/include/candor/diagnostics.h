#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "candor/location.h"

namespace candor {

enum class Severity {
  warning,  ///< Probably wrong. Given once, and the program carries on.
  error,    ///< Cannot be right.
};

/// One mistake: what is wrong, where the user made it, and how to fix it.
struct Diagnostic {
  std::string code{};                ///< Stable and readable, such as "target-shape".
  std::string message{};             ///< One line that stands alone.
  std::vector<std::string> facts{};  ///< The evidence, a line each.
  std::string fix{};
  Severity severity = Severity::error;
  Location where{};
  std::string context{};  ///< The call or layer that was running, such as "fit()".
};

std::string to_string(const Diagnostic& diagnostic);

/// What Candor throws. It lists every mistake that one pass found.
class Error : public std::exception {
 public:
  explicit Error(Diagnostic diagnostic);
  explicit Error(std::vector<Diagnostic> diagnostics);

  /// The code of the first diagnostic.
  const std::string& code() const;
  const std::vector<Diagnostic>& diagnostics() const;
  const char* what() const noexcept override;

 private:
  struct Report;
  std::shared_ptr<const Report> report_;  // Shared, so that copying an exception cannot throw.
};

using DiagnosticSink = std::function<void(const Diagnostic&)>;

/// Sends warnings to `sink`, or to stderr if it is empty, and returns the previous sink.
/// A new sink hears each warning once, even if an earlier one has heard it.
DiagnosticSink set_diagnostic_sink(DiagnosticSink sink);

enum class WarningAction { report, silence, make_fatal };

/// Chooses what happens to the findings with this code. Silencing also turns off a check that gives
/// an error, unless Candor cannot go on without it, as with two shapes that do not fit.
void set_warning_action(const std::string& code, WarningAction action,
                        Location where = Location::current());

}  // namespace candor
