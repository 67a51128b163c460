#pragma once

#include <vector>

#include "candor/record.h"

namespace candor {

/// "loss" and each metric. With several outputs, each one's own come as "<output>_<name>".
using Logs = Record<double>;

/// The Logs of each epoch, and with "val_" in front those on the validation data.
using History = Record<std::vector<double>>;

}  // namespace candor
