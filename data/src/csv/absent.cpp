#include "base/report.h"
#include "candor/csv.h"

namespace candor {

constexpr detail::OptionalPart csv_part{"CANDOR_CSV",
                                        "libcsv-dev, libfast-float-dev and libutf8proc-dev"};

CsvTable load_csv(const std::string& /*path*/, const CsvOptions& /*options*/, Location where) {
  detail::reject_absent("load_csv", csv_part, where);
}

CsvStream stream_csv(const std::string& /*path*/, const CsvOptions& /*options*/, Location where) {
  detail::reject_absent("stream_csv", csv_part, where);
}

}  // namespace candor
