#pragma once

#include <string>
#include <vector>

#include "candor/record.h"

namespace candor {

/// "loss" and each metric. With several outputs, each one's own come as "<output>_<name>".
using Logs = Record<double>;

/// The Logs of each epoch, and with "val_" in front those on the validation data.
class History : public Record<std::vector<double>> {
 public:
  using Record::Record;

  /// Writes an SVG file with a chart for each key, training and validation together.
  void plot(const std::string& path, Location where = Location::current()) const;
};

}  // namespace candor
