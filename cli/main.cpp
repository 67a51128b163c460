// The candor command.

#include <algorithm>
#include <iostream>

#include "job_flags.h"

using namespace candor;

namespace {

enum ExitStatus : std::uint8_t { found_nothing, found_errors, could_not_check, found_warnings };

struct ReportSettings {
  bool is_quick = false;
  bool as_json = false;
  std::string html;
  std::vector<std::string> silenced;
};

ExitStatus run_check(const cli::JobSettings& settings, const ReportSettings& report) {
  const Location where = settings.where();
  for (const std::string& code : report.silenced) {
    set_warning_action(code, WarningAction::silence, {"--silence", 0});
  }
  const auto [model, rows] = cli::load_job(settings);
  const Diagnosis diagnosis =
      report.is_quick ? Diagnosis{model.name(), model.check(rows.x, rows.y, settings.fit, where)}
                      : model.diagnose(rows.x, rows.y, settings.fit, where);
  std::cout << (report.as_json ? diagnosis.json() + '\n' : diagnosis.text());
  if (!report.html.empty()) diagnosis.save_html(report.html, {"--html", 0});
  if (diagnosis.findings.empty()) return found_nothing;
  const bool has_error =
      std::ranges::count(diagnosis.findings, Severity::error, &Diagnostic::severity) > 0;
  return has_error ? found_errors : found_warnings;
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Candor's checks, for a model that is trained anywhere.", "candor");
  app.set_version_flag("--version", library_version());
  app.require_subcommand(1);
  CLI::App& check = *app.add_subcommand(
      "check", "Finds why a model would not learn from its data. It changes neither file.");
  check.footer(
      "Exits with 0 if nothing is found, 1 for an error, 3 for warnings alone, and 2 if the flags\n"
      "or the files cannot be used.");
  cli::JobSettings settings;
  ReportSettings report;
  cli::add_job_flags(check, settings);
  check.add_flag("--quick", report.is_quick, "Only what fit would say first; trains nothing");
  check.add_flag("--json", report.as_json, "Print JSON in place of text");
  check.add_option("--html", report.html, "Also write a page with the charts to this file");
  check.add_option("--silence", report.silenced, "The codes of findings to leave out")
      ->delimiter(',')
      ->allow_extra_args(false);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? found_nothing : could_not_check;
  }
  return run_check(settings, report);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return could_not_check;
}
