#pragma once

#include "backend/cuda/work/channels.h"
#include "backend/cuda/work/several.h"
#include "backend/math/draws.h"
#include "backend/math/elements.h"
#include "candor/dtype.h"

// Element-wise work.

namespace candor::detail::cuda {

/// visit_dtype, for those that a GPU computes with.
template <class Use>
CANDOR_EVERYWHERE auto with_type(DType dtype, Use use) {
  if (dtype == DType::float32) return use(float{});
  if (dtype == DType::float64) return use(double{});
  if (dtype == DType::int64) return use(std::int64_t{});
  return dtype == DType::int32 ? use(std::int32_t{}) : use(std::uint8_t{});
}

/// apply_function for one that is chosen at run time, from `first` up to but not including `end`.
template <std::size_t first = 0, std::size_t end = function_count, class T>
CANDOR_EVERYWHERE void apply_any(Function function, const std::array<const Lanes<T>*, 3>& operands,
                                 Lanes<T>& result) {
  constexpr auto candidate = static_cast<Function>(first);
  if constexpr (constexpr std::size_t middle = (first + end) / 2; middle > first) {
    if (static_cast<std::size_t>(function) < middle) {
      apply_any<first, middle>(function, operands, result);
    } else {
      apply_any<middle, end>(function, operands, result);
    }
  } else if constexpr (computes_in<candidate, T>) {
    const Lanes<T> x = *operands[0];
    const Lanes<T> y = arity_of<candidate> > 1 ? *operands[1] : x;
    const Lanes<T> z = arity_of<candidate> > 2 ? *operands[2] : x;
    Lanes<T> made;
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k) made[k] = apply_function<candidate>(x[k], y[k], z[k]);
    result = made;
  }
}

/// A Formula, as steps on registers. Every thread takes the same path through them, so nothing
/// diverges. The registers lie in shared memory, so nothing reaches the GPU's own on the way.
struct Steps {
  static constexpr int most_arguments = 50;
  static constexpr int most_terms = 64;
  static constexpr int most_results = 8;
  /// A block's, which its threads divide among them.
  static constexpr int all_registers = 1280;

  template <class T>
  using Registers = std::array<Lanes<T>, all_registers>;

  struct Step {
    bool loads;  ///< The argument whose number is its first operand.
    Function function;
    std::uint8_t to;
    std::array<std::uint8_t, 3> operands;
  };

  int threads = 0;
  int count = 0;
  std::array<Step, most_arguments + most_terms> steps{};
  std::array<std::uint8_t, most_results> results{};

  std::int64_t blocks_for(std::int64_t elements) const {
    return divide_up(elements, std::int64_t{threads} * lanes);
  }

  /// Those of a thread. Lanes beyond the last element are absent.
  CANDOR_EVERYWHERE Places places_of(std::int64_t block, int thread, std::int64_t elements) const {
    Places places;
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const std::int64_t place = (block * lanes + k) * threads + thread;
      places[k] = place < elements ? place : -1;
    }
    return places;
  }

  /// `own` is the thread's first register.
  template <class T, class Load>
  CANDOR_EVERYWHERE void run(Lanes<T>* own, Load load_argument) const {
    for (int i = 0; i < count; ++i) {
      const Step step = steps[i];
      const auto at = [&](int index) { return own + index * threads; };
      if (step.loads) {
        *at(step.to) = load_argument(step.operands[0]);
      } else {
        apply_any(step.function,
                  std::array<const Lanes<T>*, 3>{at(step.operands[0]), at(step.operands[1]),
                                                 at(step.operands[2])},
                  *at(step.to));
      }
    }
  }
};

/// Computes in T.
template <class T>
struct Map : BlockDefaults {
  using Shared = Steps::Registers<T>;

  struct Argument {
    const void* values;
    DType dtype;
    bool is_whole;
    std::uint8_t axes;  ///< A bit for each axis that it is not broadcast along.
  };

  Steps steps;
  std::array<Argument, Steps::most_arguments> arguments{};
  std::array<Divisor64, Shape::max_rank> sizes{};  ///< The result's, the innermost first.
  std::int64_t elements = 0;
  void* out = nullptr;
  DType dtype{};

  int threads() const { return steps.threads; }

  template <class Block>
  CANDOR_EVERYWHERE void operator()(Block& block, std::int64_t index) const {
    block.each([&](int thread, Own&) {
      const Places places = steps.places_of(index, thread, elements);
      Lanes<T>* own = &block.shared[thread];
      steps.run(own, [&](int argument) { return read(arguments[argument], places); });
      const Lanes<T> result = own[steps.results[0] * steps.threads];
      with_type(dtype, [&]<class To>(To) {
        CANDOR_UNROLL
        for (int k = 0; k < lanes; ++k) {
          if (places[k] >= 0) static_cast<To*>(out)[places[k]] = saturate<To>(result[k]);
        }
      });
    });
  }

  CANDOR_EVERYWHERE Lanes<T> read(const Argument& argument, Places places) const {
    if (!argument.is_whole) places = broadcast(argument.axes, places);
    Lanes<T> values;
    with_type(argument.dtype, [&]<class From>(From) {
      const auto* from = static_cast<const From*>(argument.values);
      CANDOR_UNROLL
      for (int k = 0; k < lanes; ++k) {
        values[k] = places[k] >= 0 ? static_cast<T>(from[places[k]]) : 0;
      }
    });
    return values;
  }

  /// An absent place becomes the first.
  CANDOR_EVERYWHERE Places broadcast(unsigned axes, Places rest) const {
    Places places{};
    std::int64_t step = 1;
    for (int axis = 0; axes >> axis != 0; ++axis) {
      const std::int64_t spacing = (axes >> axis & 1) != 0 ? step : 0;
      CANDOR_UNROLL
      for (int k = 0; k < lanes; ++k) {
        if (rest[k] >= 0) places[k] += sizes[axis].take_from(rest[k]) * spacing;
      }
      if (spacing > 0) step *= sizes[axis].size();
    }
    return places;
  }
};

/// One optimizer's update of many weights. With the gate shut, each state keeps its old value.
struct UpdatesOfAnyType : BlockDefaults {
  static constexpr int most_weights = 32;

  Steps steps;
  int arguments = 0;
  int states = 0;
  const std::uint8_t* gate = nullptr;

  Numbering<most_weights> blocks;
  std::array<std::int64_t, most_weights> elements{};
  /// For each weight, a bit for each argument that has one value for all its elements.
  std::array<std::uint64_t, most_weights> uniform{};
  /// For each weight, its arguments and then its new states.
  std::array<void*, 312> operands{};

  int threads() const { return steps.threads; }
};

template <class T>
struct Updates : UpdatesOfAnyType {
  using Shared = Steps::Registers<T>;

  template <class Block>
  CANDOR_EVERYWHERE void operator()(Block& block, std::int64_t index) const {
    const auto weight = blocks.find(index);
    const int first = weight.part * (arguments + states);
    block.each([&](int thread, Own&) {
      const Places places = steps.places_of(weight.item, thread, elements[weight.part]);
      const auto read = [&](int k) {
        const auto* from = static_cast<const T*>(operands[first + k]);
        if ((uniform[weight.part] >> k & 1) == 0) return load(from, places);
        return Lanes<T>{{*from, *from, *from, *from}};
      };
      Lanes<T>* own = &block.shared[thread];
      const bool is_open = *gate != 0;
      if (is_open) steps.run(own, read);
      for (int state = 0; state < states; ++state) {
        const Lanes<T> values = is_open ? own[steps.results[state] * steps.threads] : read(state);
        auto* out = static_cast<T*>(operands[first + arguments + state]);
        CANDOR_UNROLL
        for (int k = 0; k < lanes; ++k) {
          if (places[k] >= 0) out[places[k]] = values[k];
        }
      }
    });
  }
};

/// Clears the flag if a float is not finite, one of the first `bounded` is above the limit, or a
/// bool is false.
struct FindNonFinite {
  const void* values;
  std::int64_t count;
  std::int64_t bounded;
  std::uint8_t* flag;
  double limit;
  DType dtype;

  static constexpr int each = 8;

  CANDOR_EVERYWHERE std::int64_t items() const { return divide_up(count, each); }

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const bool is_sound = dtype == DType::float32   ? holds<float>(item)
                          : dtype == DType::float64 ? holds<double>(item)
                                                    : holds<std::uint8_t>(item);
    if (!is_sound) *flag = 0;
  }

  template <class T>
  CANDOR_EVERYWHERE bool holds(std::int64_t i) const {
    bool is_sound = true;
    CANDOR_UNROLL
    for (int k = 0; k < each; ++k, i += items()) {
      const std::int64_t at = i < count ? i : count - 1;
      const T value = static_cast<const T*>(values)[at];
      if constexpr (std::is_integral_v<T>) {
        is_sound &= value != 0;
      } else {
        is_sound &=
            is_within(value, at < bounded ? limit_in<T>(limit) : std::numeric_limits<T>::max());
      }
    }
    return is_sound;
  }
};

using FiniteChecks = Several<FindNonFinite, 64>;

template <class T>
struct AddTo {
  T* totals;
  const T* terms;

  CANDOR_EVERYWHERE void operator()(std::int64_t i) const {
    totals[i] = apply_function<Function::add>(totals[i], terms[i]);
  }
};

struct Iota {
  std::int32_t* out;

  CANDOR_EVERYWHERE void operator()(std::int64_t i) const { out[i] = static_cast<std::int32_t>(i); }
};

struct Draws {
  Distribution distribution;
  const DrawInput* input;
  std::int64_t count;
  float* out;

  CANDOR_EVERYWHERE void operator()(std::int64_t group) const {
    write_draws(distribution, *input, group, count, out);
  }
};

}  // namespace candor::detail::cuda
