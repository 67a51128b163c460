#pragma once

#include "backend/cuda/work/block.h"
#include "backend/cuda/work/divisor.h"
#include "graph/recurrence.h"

// What a recurrent layer does between two products with its recurrent kernel. An item is one unit
// of one example.

namespace candor::detail::cuda {

/// What both directions know of a step.
struct CellPlaces {
  CellKind kind{};
  Divisor64 units;
  std::int64_t time = 0;
  std::int64_t t = 0;
  const std::uint8_t* mask = nullptr;  ///< May be null.
  const float* keep = nullptr;         ///< May be null.

  /// Where an item is in the arrays of each shape.
  struct At {
    std::int64_t sequence;    ///< (batch, time, units).
    std::int64_t gates;       ///< (batch, time, width), at the first gate.
    std::int64_t step_gates;  ///< (batch, width), likewise.
    std::int64_t unit;
    bool is_real;
  };

  CANDOR_EVERYWHERE At at_of(std::int64_t example) const {
    const std::int64_t unit = units.take_from(example);
    const std::int64_t place = example * time + t;
    const std::int64_t width = gate_count(kind) * units.size();
    return {place * units.size() + unit, place * width + unit, example * width + unit, unit,
            mask == nullptr || mask[place] != 0};
  }

  CANDOR_EVERYWHERE float dropped(float value, std::int64_t item) const {
    return keep != nullptr ? value * keep[item] : value;
  }

  /// One value for each gate, and zeros for those that the cell lacks.
  CANDOR_EVERYWHERE Lanes<float> read_gates(const float* from) const {
    Lanes<float> values;
    CANDOR_UNROLL
    for (int g = 0; g < lanes; ++g) values[g] = g < gate_count(kind) ? from[g * units.size()] : 0;
    return values;
  }

  CANDOR_EVERYWHERE void write_gates(const Lanes<float>& values, float* to) const {
    CANDOR_UNROLL
    for (int g = 0; g < lanes; ++g) {
      if (g < gate_count(kind)) to[g * units.size()] = values[g];
    }
  }
};

/// At step -1 it only readies `kept`.
struct CellStep : CellPlaces {
  const float* projected;
  const float* bias;   ///< May be null.
  const float* inner;  ///< `kept` times the recurrent kernel.
  float* kept;         ///< The hidden state, after its dropout.
  float* hidden;
  float* carry;
  float* sequence;
  float* memory;
  float* gates;

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    float h = hidden[item];
    if (t >= 0) {
      const At at = at_of(item);
      float remembered = kind == CellKind::lstm ? carry[item] : 0;
      write_gates(at.is_real ? advance(at, h, remembered) : Lanes<float>{}, gates + at.gates);
      if (kind == CellKind::lstm) carry[item] = remembered;
      if (kind != CellKind::simple) memory[at.sequence] = remembered;
      sequence[at.sequence] = hidden[item] = h;
    }
    kept[item] = dropped(h, item);
  }

  /// Returns the gates.
  CANDOR_EVERYWHERE Lanes<float> advance(const At& at, float& h, float& remembered) const {
    const auto sigmoid = [](float x) { return apply_function<Function::sigmoid>(x); };
    const Lanes<float> x = read_gates(projected + at.gates);
    const Lanes<float> b = bias != nullptr ? read_gates(bias + at.unit) : Lanes<float>{};
    Lanes<float> r = read_gates(inner + at.step_gates);
    r = {{r[0] + b[0], r[1] + b[1], r[2] + b[2], r[3] + b[3]}};
    if (kind == CellKind::simple) return {{h = tanhf(x[0] + r[0])}};
    if (kind == CellKind::gru) {
      const float update = sigmoid(x[0] + r[0]);
      const float reset = sigmoid(x[1] + r[1]);
      const float candidate = tanhf(x[2] + reset * r[2]);
      remembered = r[2];
      h = update * h + (1 - update) * candidate;
      return {{update, reset, candidate}};
    }
    const float input = sigmoid(x[0] + r[0]);
    const float forget = sigmoid(x[1] + r[1]);
    const float candidate = tanhf(x[2] + r[2]);
    const float output = sigmoid(x[3] + r[3]);
    remembered = forget * remembered + input * candidate;
    h = output * tanhf(remembered);
    return {{input, forget, candidate, output}};
  }
};

/// At step -1 it only takes in `d_kept`.
struct CellStepGradient : CellPlaces {
  const float* first_hidden;
  const float* first_carry;
  const float* sequence;
  const float* memory;
  const float* gates;
  const float* d_sequence;
  const float* d_kept;  ///< From the step after, through the recurrent kernel; null at the last.
  float* d_hidden;
  float* d_carry;
  float* d_projected;
  float* d_inner;       ///< The same memory as `d_projected`, but in a GRU.
  float* d_step_inner;  ///< This step's once more, with its rows together.
  float* kept;          ///< What the recurrent kernel was multiplied by, at all steps.

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    float d = d_hidden[item] + (d_kept != nullptr ? dropped(d_kept[item], item) : 0);
    if (t >= 0) {
      const At at = at_of(item);
      const float before = t > 0 ? sequence[at.sequence - units.size()] : first_hidden[item];
      const Lanes<float> g = read_gates(gates + at.gates);
      d += d_sequence[at.sequence];
      Lanes<float> d_gates = at.is_real ? retreat(item, at, g, before, d) : Lanes<float>{};
      write_gates(d_gates, d_projected + at.gates);
      if (kind == CellKind::gru) {
        d_gates[2] *= g[1];
        write_gates(d_gates, d_inner + at.gates);
      }
      write_gates(d_gates, d_step_inner + at.step_gates);
      kept[at.sequence] = dropped(before, item);
    }
    d_hidden[item] = d;
  }

  /// Returns the gradients of the gates' sums. `d` becomes what reaches the state before directly.
  CANDOR_EVERYWHERE Lanes<float> retreat(std::int64_t item, const At& at, const Lanes<float>& g,
                                         float before, float& d) const {
    const float after = d;
    d = kind == CellKind::gru ? after * g[0] : 0;
    if (kind == CellKind::simple) return {{after * (1 - g[0] * g[0])}};
    if (kind == CellKind::gru) {
      const float d_candidate = after * (1 - g[0]) * (1 - g[2] * g[2]);
      return {{after * (before - g[2]) * g[0] * (1 - g[0]),
               d_candidate * memory[at.sequence] * g[1] * (1 - g[1]), d_candidate}};
    }
    const float shown = tanhf(memory[at.sequence]);
    const float carry_before = t > 0 ? memory[at.sequence - units.size()] : first_carry[item];
    const float d_new = d_carry[item] + after * g[3] * (1 - shown * shown);
    d_carry[item] = d_new * g[1];
    return {{d_new * g[2] * g[0] * (1 - g[0]), d_new * carry_before * g[1] * (1 - g[1]),
             d_new * g[0] * (1 - g[2] * g[2]), after * shown * g[3] * (1 - g[3])}};
  }
};

}  // namespace candor::detail::cuda
