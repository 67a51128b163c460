#include "base/report.h"
#include "candor/csv.h"

namespace candor {
namespace {

[[noreturn]] void reject_without_csv(const char* call, Location where = {}) {
  const detail::OpScope scope(call, where);
  detail::reject_absent(call, "CANDOR_CSV", "libcsv-dev, libfast-float-dev and libutf8proc-dev");
}

}  // namespace

CsvTable load_csv(const std::string& /*path*/, const CsvOptions& /*options*/, Location where) {
  reject_without_csv("load_csv", where);
}

CsvStream stream_csv(const std::string& /*path*/, const CsvOptions& /*options*/, Location where) {
  reject_without_csv("stream_csv", where);
}

}  // namespace candor
