#include "diagnostics/report.h"

#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "step.h"

namespace candor {
namespace {

struct Warnings {
  std::mutex mutex;
  DiagnosticSink sink;
  std::map<std::string, WarningAction> actions;
  std::set<std::string> given;
};

Warnings& warnings() {
  static Warnings instance;
  return instance;
}

void locate(Diagnostic& diagnostic) {
  const detail::Site& site = detail::current_site;
  if (diagnostic.where.file == nullptr) diagnostic.where = site.where;
  if (!diagnostic.context.empty()) return;
  if (site.layer != nullptr && *site.layer != nullptr) {
    diagnostic.context = "layer " + detail::describe(**site.layer);
  } else if (const char* call = site.entry != nullptr ? site.entry : site.op) {
    diagnostic.context = fmt::format("{}()", call);
  }
}

/// Returns false, having said nothing, if the warning has been made fatal.
bool give(const Diagnostic& warning) {
  Warnings& state = warnings();
  std::unique_lock lock(state.mutex);
  const WarningAction action = state.actions[warning.code];
  if (action != WarningAction::report) return action == WarningAction::silence;
  const std::string place = detail::describe(warning.where) + warning.context;
  if (!state.given.insert(warning.code + place).second) return true;
  const DiagnosticSink sink = state.sink;
  lock.unlock();  // The sink is the user's code, and may call us.
  if (sink) {
    sink(warning);
  } else {
    std::cerr << to_string(warning) + '\n';
  }
  return true;
}

}  // namespace

DiagnosticSink set_diagnostic_sink(DiagnosticSink sink) {
  const std::scoped_lock lock(warnings().mutex);
  warnings().given.clear();
  return std::exchange(warnings().sink, std::move(sink));
}

void set_warning_action(const std::string& code, WarningAction action) {
  const std::scoped_lock lock(warnings().mutex);
  warnings().actions[code] = action;
}

namespace detail {

void fail(Diagnostic diagnostic) {
  locate(diagnostic);
  Step::current().abandon();
  throw Error(std::move(diagnostic));
}

void warn(Diagnostic diagnostic) {
  diagnostic.severity = Severity::warning;
  report({std::move(diagnostic)});
}

void report(std::vector<Diagnostic> findings) {
  std::vector<Diagnostic> errors;
  for (Diagnostic& finding : findings) {
    locate(finding);
    if (finding.severity == Severity::warning && give(finding)) continue;
    finding.severity = Severity::error;
    errors.push_back(std::move(finding));
  }
  if (errors.empty()) return;
  Step::current().abandon();
  throw Error(std::move(errors));
}

}  // namespace detail
}  // namespace candor
