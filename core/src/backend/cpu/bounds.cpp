#include "backend/cpu/bounds.h"

#include <algorithm>
#include <atomic>

#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"
#include "backend/cpu/simd/loops.h"
#include "backend/math/elements.h"

namespace candor::detail::cpu {

bool keeps_to(Bound bound, const void* values, DType dtype, std::int64_t begin, std::int64_t end) {
  if (dtype == DType::boolean) {
    const auto* flags = static_cast<const std::uint8_t*>(values);
    return std::count(flags + begin, flags + end, 0) == 0;
  }
  const auto all_within = [&](std::int64_t first, std::int64_t last, double limit) {
    if (dtype == DType::float32) {
      return loops().all_within(static_cast<const float*>(values) + first, last - first,
                                limit_in<float>(limit));
    }
    const auto* wide = static_cast<const double*>(values);
    return std::all_of(wide + first, wide + last,
                       [=](double x) { return is_within(x, limit_in<double>(limit)); });
  };
  const std::int64_t middle = std::clamp(bound.elements, begin, end);
  return !is_floating(dtype) ||
         (all_within(begin, middle, bound.limit) && all_within(middle, end, HUGE_VAL));
}

Kernel make_all_finite(const Instruction& instruction) {
  // The inputs count as one array, so that small ones are shared among the threads too.
  std::vector<std::int64_t> starts{0};
  std::vector<DType> dtypes;
  for (const Value& input : instruction.inputs) {
    starts.push_back(starts.back() + input.elements());
    dtypes.push_back(input.dtype);
  }
  return {
      [=, all = Partition(starts.back()), bound = instruction.get<Bound>()](const Operands& io) {
        std::atomic<bool> sound = true;
        all.run([&](int, std::int64_t begin, std::int64_t end) {
          for (std::size_t i = 0; i < dtypes.size() && starts[i] < end; ++i) {
            const std::int64_t first = std::max(begin, starts[i]) - starts[i];
            const std::int64_t last = std::min(end, starts[i + 1]) - starts[i];
            if (first < last && !keeps_to({bound.limit, bound.elements - starts[i]}, io.inputs[i],
                                          dtypes[i], first, last)) {
              sound = false;
            }
          }
        });
        *io.out<std::uint8_t>() = sound ? 1 : 0;
      }};
}

}  // namespace candor::detail::cpu
