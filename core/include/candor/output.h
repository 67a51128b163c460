#pragma once

#include <functional>
#include <string_view>

namespace candor {

/// Takes text in pieces, whose line breaks it keeps. Calls of it never overlap.
using OutputSink = std::function<void(std::string_view text)>;

/// Sends progress lines and summaries to `sink`, or to std::cout if it is empty, and returns the
/// previous sink. A sink gets no progress bars. For warnings, see set_diagnostic_sink.
OutputSink set_output_sink(OutputSink sink);

}  // namespace candor
