#include <cstdlib>
#include <vector>

#include "backend/cpu/simd/loops.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail::cpu {

// clang-format off
namespace portable { extern const Loops table; }
#ifdef __x86_64__
namespace avx2 { extern const Loops table; }
namespace avx512 { extern const Loops table; }
namespace avx512_bf16 { extern const PairLoops table; }
namespace amx { extern const PairLoops table; }
#endif
// clang-format on

namespace {

struct Target {
  std::string_view name;
  const Loops* table;
  bool runs;
};

/// The narrowest first.
std::vector<Target> targets() {
  std::vector<Target> all{{"portable", &portable::table, true}};
#ifdef __x86_64__
  all.push_back(
      {"avx2", &avx2::table, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")});
#endif
#ifdef __aarch64__
  all.push_back({"neon", &portable::table, true});  // No such processor lacks it.
#endif
#ifdef CANDOR_AVX512
  all.push_back({"avx512", &avx512::table,
                 __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                     __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")});
#endif
  return all;
}

const Loops& choose() {
  const auto all = targets();
  const char* limit = std::getenv("CANDOR_ISA");
  const Target* target =
      limit != nullptr ? &find_by_name("CANDOR_ISA instruction set", limit, all) : &all.back();
  while (!target->runs) --target;
  return *target->table;
}

}  // namespace

const Loops& loops() {
  static const Loops& chosen = choose();
  return chosen;
}

const ProductLoops& product_loops([[maybe_unused]] std::int64_t columns) {
#ifdef CANDOR_AVX512
  const ProductLoops& narrower = avx2::table.products;
  if (&loops() == &avx512::table && columns <= narrower.lanes) return narrower;
#endif
  return loops().products;
}

const PairLoops* pair_loops() {
#ifdef CANDOR_PAIR_LOOPS
  if (&loops() == &avx512::table && __builtin_cpu_supports("avx512bf16")) {
    static const bool has_amx = std::getenv("CANDOR_ISA") == nullptr && platform::obtain_amx();
    return has_amx ? &amx::table : &avx512_bf16::table;
  }
#endif
  return nullptr;
}

}  // namespace candor::detail::cpu
