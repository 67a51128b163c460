#include <algorithm>
#include <cstring>
#include <span>

#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"
#include "backend/cpu/plain_map.h"
#include "backend/cpu/simd/loops.h"
#include "backend/cpu/strided_runs.h"
#include "backend/math/elements.h"

// Runs a Formula a block at a time. Each term is one vector loop over a block that stays in the L1
// cache, so main memory is read and written once however long the formula is.

namespace candor::detail::cpu {
namespace {

constexpr std::int64_t block = 512;
constexpr std::int64_t fits_in_cache = 32'768;

template <class T>
void store(const T* values, std::int64_t count, DType dtype, void* out, std::int64_t begin) {
  visit_dtype(dtype, [&]<class To>(To) {
    std::transform(values, values + count, static_cast<To*>(out) + begin,
                   [](T value) { return saturate<To>(value); });
  });
}

template <class T>
class Elementwise {
 public:
  explicit Elementwise(const Instruction& instruction)
      : formula_(formula_of(instruction)),
        elements_(instruction.outputs.front().elements()),
        result_dtype_(instruction.outputs.front().dtype),
        gated_(instruction.op == Op::update) {
    arguments_.reserve(formula_.arguments);
    slots_.reserve(formula_.arguments + formula_.terms.size());
    for (int i = 0; i < formula_.arguments; ++i) {
      const Value& input = instruction.inputs[i];
      const Shape& shape = instruction.outputs.front().shape;
      const bool has_rows = instruction.fused.rows_argument == static_cast<std::size_t>(i);
      const bool uniform = input.elements() == 1 && !has_rows;
      const bool whole = input.elements() == elements_;
      arguments_.push_back({StridedRuns::broadcasting(input.shape, shape), input.dtype,
                            has_rows ? input.shape[0] : 0, has_rows ? elements_ / shape[0] : 0});
      slots_.push_back(
          {.uniform = uniform, .in_place = input.dtype == stored_as<T> && (uniform || whole)});
      if (slots_.back().in_place && !uniform) streamed_.push_back(i);
    }
    for (const Formula::Term& term : formula_.terms) {
      const auto operands = operands_of(term);
      slots_.push_back(
          {.uniform = std::ranges::all_of(operands, [&](int s) { return slots_[s].uniform; })});
    }
    assign_registers();
    find_direct_results();
  }

  std::size_t scratch_bytes() const {
    return registers_ * block * sizeof(T) + divide_up(std::ssize(slots_), 8) * 8 * sizeof(T*);
  }

  void operator()(const Operands& io, std::int64_t begin, std::int64_t end) const {
    if (gated_ && *io.in<std::uint8_t>(formula_.arguments) == 0) return;
    auto* registers = reinterpret_cast<T*>(io.scratch);
    auto* places = reinterpret_cast<const T**>(registers + registers_ * block);
    for (; begin < end; begin += block) {
      run_block(io, registers, places, begin, std::min(block, end - begin));
    }
  }

 private:
  struct Argument {
    StridedRuns runs;
    DType dtype;
    // If it is only some rows of a table: see Fused.
    std::int64_t rows;
    std::int64_t row_size;
  };

  struct Slot {
    bool uniform = false;   ///< One value serves the whole block.
    bool in_place = false;  ///< An argument that is used where it lies.
    int reg = 0;
    int output = -1;  ///< The one that a term writes straight to.
  };

  static std::span<const int> operands_of(const Formula::Term& term) {
    return std::span(term.operands).first(arity(term.function));
  }

  /// Reuses a register once its slot is dead, which keeps the working set small.
  void assign_registers() {
    std::vector<int> uses(slots_.size());
    for (const Formula::Term& term : formula_.terms) {
      for (const int operand : operands_of(term)) ++uses[operand];
    }
    for (const int result : formula_.results) ++uses[result];
    std::vector<int> free;
    for (int slot = 0; slot < std::ssize(slots_); ++slot) {
      if (slot >= formula_.arguments) {
        for (const int operand : operands_of(formula_.terms[slot - formula_.arguments])) {
          // A uniform operand is read again for each element, so its register cannot be the
          // result's.
          const Slot& dead = slots_[operand];
          if (--uses[operand] == 0 && !dead.in_place && !dead.uniform) free.push_back(dead.reg);
        }
      }
      if (slots_[slot].in_place) continue;
      if (free.empty()) free.push_back(registers_++);
      slots_[slot].reg = free.back();
      free.pop_back();
    }
  }

  /// An output can lie over an argument, so a term waits in a register while that is still wanted.
  /// An update's lies over its own state, and any other over any argument.
  void find_direct_results() {
    if (result_dtype_ != stored_as<T>) return;
    for (int i = 0; i < std::ssize(formula_.results); ++i) {
      const int slot = formula_.results[i];
      if (slot < formula_.arguments || slots_[slot].uniform) continue;
      const auto later = std::span(formula_.terms).subspan(slot + 1 - formula_.arguments);
      const auto wants_it = [&](const Formula::Term& term) {
        return !gated_ || std::ranges::count(operands_of(term), i) > 0;
      };
      if (std::ranges::none_of(later, wants_it)) slots_[slot].output = i;
    }
  }

  const T* load(const Operands& io, int index, T* registers, std::int64_t begin,
                std::int64_t count) const {
    const Slot& slot = slots_[index];
    if (slot.in_place) return io.in<T>(index) + (slot.uniform ? 0 : begin);
    T* to = registers + slot.reg * block;
    const Argument& argument = arguments_[index];
    if (argument.rows > 0) return spread_rows(io, index, begin, count, to);
    const std::int64_t end = begin + (slot.uniform ? 1 : count);
    visit_dtype(argument.dtype,
                [&]<class From>(From) { argument.runs.read(io.in<From>(index), begin, end, to); });
    return to;
  }

  const T* spread_rows(const Operands& io, int index, std::int64_t begin, std::int64_t count,
                       T* to) const {
    const std::int64_t size = arguments_[index].row_size;
    const std::span places(io.in<std::int32_t>(formula_.arguments + 1), arguments_[index].rows);
    std::fill_n(to, count, T{0});
    for (auto place = std::ranges::lower_bound(places, begin / size);
         place != places.end() && *place * size < begin + count; ++place) {
      const std::int64_t first = std::max(begin, *place * size);
      const std::int64_t last = std::min(begin + count, (*place + 1) * size);
      const T* row = io.in<T>(index) + (place - places.begin()) * size;
      std::copy_n(row + (first - *place * size), last - first, to + (first - begin));
    }
    return to;
  }

  /// Only a few terms touch memory, so each asks for its share of what the next block will.
  /// GCC drops a call of a function that does nothing else, hence the attribute.
  [[gnu::always_inline]] void fetch_ahead(const Operands& io, std::int64_t begin,
                                          std::int64_t term) const {
    constexpr std::int64_t line = 64 / sizeof(T);
    if (formula_.terms.size() < 4 || elements_ < fits_in_cache || begin + 3 * block > elements_) {
      return;
    }
    for (std::int64_t at = term * line; at < block; at += std::ssize(formula_.terms) * line) {
      for (const int argument : streamed_) {
        __builtin_prefetch(io.in<T>(argument) + begin + 2 * block + at, 0, 2);
      }
      if (!gated_ && result_dtype_ == stored_as<T>) {
        __builtin_prefetch(io.out<T>() + begin + 2 * block + at, 0, 2);
      }
    }
  }

  void run_block(const Operands& io, T* registers, const T** places, std::int64_t begin,
                 std::int64_t count) const {
    int slot = 0;
    for (; slot < formula_.arguments; ++slot) {
      places[slot] = load(io, slot, registers, begin, count);
    }

    for (const Formula::Term& term : formula_.terms) {
      const auto lane = [&](int i) {
        return Lane<T>{places[term.operands[i]], slots_[term.operands[i]].uniform};
      };
      const std::array lanes{lane(0), lane(1), lane(2)};
      const bool uniform = slots_[slot].uniform;
      fetch_ahead(io, begin, slot - formula_.arguments);
      const int output = slots_[slot].output;
      T* to = output >= 0 ? io.out<T>(output) + begin : registers + slots_[slot].reg * block;
      map_(term.function, lanes.data(), to, uniform ? 1 : count);
      places[slot++] = to;
    }
    for (std::size_t i = 0; i < formula_.results.size(); ++i) {
      const T* values = places[formula_.results[i]];
      if (result_dtype_ == stored_as<T> && values == io.out<T>(i) + begin) continue;
      store(values, count, result_dtype_, io.outputs[i], begin);
    }
  }

  static auto map_for_type() {
    if constexpr (std::is_same_v<T, float>) {
      return loops().map;
    } else {
      return plain_map<T>;
    }
  }

  Formula formula_;
  std::int64_t elements_;
  DType result_dtype_;
  bool gated_;
  std::vector<Argument> arguments_;
  std::vector<Slot> slots_;
  std::vector<int> streamed_;  ///< The whole arrays among the arguments.
  int registers_ = 0;
  void (*map_)(Function, const Lane<T>*, T*, std::int64_t) = map_for_type();
};

}  // namespace

FormulaRun make_formula_run(const Instruction& instruction) {
  return visit_number(instruction.computes_in, [&]<class T>(T) {
    Elementwise<T> elementwise(instruction);
    const std::size_t scratch = elementwise.scratch_bytes();
    return FormulaRun{std::move(elementwise), scratch};
  });
}

Kernel make_map(const Instruction& instruction) {
  const std::int64_t elements = instruction.outputs.front().elements();
  const auto* formula = std::get_if<FormulaPtr>(&instruction.attributes);
  const Partition blocks(divide_up(elements, block),
                         block * (formula != nullptr ? std::ssize((*formula)->terms) : 1));
  FormulaRun own = make_formula_run(instruction);
  const std::size_t part_bytes = own.scratch_bytes;
  Kernel kernel{[=, run = std::move(own.run)](const Operands& io) {
                  blocks.run([&](int part, std::int64_t first, std::int64_t last) {
                    run({io.inputs, io.outputs, io.scratch + part * part_bytes}, first * block,
                        std::min(last * block, elements));
                  });
                },
                blocks.parts() * part_bytes};
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    if (instruction.inputs[i].elements() == elements) kernel.overwritable.push_back(i);
  }
  return kernel;
}

}  // namespace candor::detail::cpu
