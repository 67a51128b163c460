#pragma once

#include <cstdint>

#include "plan/kernel.h"

// What can be wrong with the data, in the same words on every device.

namespace candor::detail {

Fault index_fault(std::int32_t index, std::int64_t position, std::int64_t size);

/// Throws a Fault unless an Op::unit_range accepts values with these ends.
void require_unit_range(float lowest, float highest);

}  // namespace candor::detail
