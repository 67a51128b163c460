#include <array>

#include "boundary.h"
#include "candor/device.h"
#include "candor/output.h"
#include "candor/random.h"
#include "candor/version.h"

using namespace candor;
using namespace candor::detail::c;

const char* candor_version() { return library_version(); }

candor_error* candor_set_warning_handler(void (*handler)(const candor_error*, void*),
                                         void* context) {
  return guarded(__func__, [&] {
    const auto pass_on = [=](const Diagnostic& diagnostic) {
      const candor_error warning{Error(diagnostic)};
      handler(&warning, context);
    };
    set_diagnostic_sink(handler != nullptr ? pass_on : DiagnosticSink());
  });
}

candor_error* candor_set_output_handler(void (*handler)(const char*, void*), void* context) {
  return guarded(__func__, [&] {
    const auto pass_on = [=](std::string_view text) {
      handler(std::string(text).c_str(), context);
    };
    set_output_sink(handler != nullptr ? pass_on : OutputSink());
  });
}

candor_error* candor_set_warning_action(const char* code, const char* action) {
  struct Named {
    std::string_view name;
    WarningAction action;
  };
  static constexpr std::array actions{Named{"report", WarningAction::report},
                                      Named{"silence", WarningAction::silence},
                                      Named{"make_fatal", WarningAction::make_fatal}};
  return guarded(__func__, [&] {
    set_warning_action(given(code, "code"),
                       detail::find_by_name("action", given(action, "action"), actions).action);
  });
}

candor_error* candor_set_seed(uint64_t seed) {
  return guarded(__func__, [&] { set_seed(seed); });
}

candor_error* candor_set_num_threads(int count) {
  return guarded(__func__, [&] { set_num_threads(count); });
}

candor_error* candor_set_device(const char* device) {
  return guarded(__func__, [&] { set_device(given(device, "device")); });
}
