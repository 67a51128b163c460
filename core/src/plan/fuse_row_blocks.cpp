#include <algorithm>
#include <map>
#include <optional>

#include "plan/arena_layout.h"
#include "plan/passes.h"
#include "plan/row_blocks.h"

namespace candor::detail {
namespace {

/// With larger weights, packing them again for each block would cost more than the cache saves.
constexpr std::int64_t most_weights = 16'384;
constexpr std::int64_t fewest_rows = 1024;
constexpr std::size_t fewest_instructions = 12;

/// How an instruction can be cut along the rows.
struct RowRoles {
  std::vector<bool> inputs;  ///< Whether each is cut.
  bool sums = false;         ///< Its result is the sum of the blocks', and is not cut.
};

/// Whether each row of the smaller side of a copy lies within the same row of the larger.
bool stays_in_rows(const Value& smaller, const Value& larger, const Strides& strides) {
  const std::int64_t width = larger.elements() / larger.shape[0];
  std::int64_t lowest = strides.offset;
  std::int64_t highest = strides.offset;
  for (int axis = 1; axis < smaller.shape.rank(); ++axis) {
    (strides.steps[axis] < 0 ? lowest : highest) += strides.steps[axis] * (smaller.shape[axis] - 1);
  }
  return strides.steps[0] == width && lowest >= 0 && highest < width;
}

/// Nothing unless it treats `rows` rows alike, and cannot fail.
std::optional<RowRoles> roles_in(const Instruction& instruction, std::int64_t rows) {
  const auto has_rows = [=](const Value& value) {
    return value.shape.rank() > 0 && value.shape[0] == rows;
  };
  const std::vector<Value>& in = instruction.inputs;
  const Value& out = instruction.outputs.front();
  if ((out.dtype != DType::float32 && instruction.op != Op::map) || gives_only_zeros(instruction)) {
    return std::nullopt;
  }
  RowRoles roles{std::vector(in.size(), true)};
  bool fits = has_rows(out);
  if (instruction.op == Op::map) {
    for (std::size_t i = 0; i < in.size(); ++i) {
      roles.inputs[i] = in[i].shape.rank() == out.shape.rank() && has_rows(in[i]);
    }
  } else if (instruction.op == Op::matmul && out.shape.rank() == 2) {
    const auto [a, b] = instruction.get<Transposes>();
    roles = {{true, a}, a};
    fits = has_rows(in[0]) && !(a && b) && (a ? out : in[1]).elements() <= most_weights;
  } else if (instruction.op == Op::reduce) {
    const auto& reduction = instruction.get<Reduction>();
    roles.sums = reduction.first == 0;
    fits = has_rows(in[0]) &&
           (roles.sums ? reduction.kind <= Reduction::Kind::mean && reduction.last > 0 : fits);
  } else if (instruction.op == Op::strided_read) {
    roles.inputs[0] = instruction.get<Strides>().steps[0] != 0;
    fits = fits && (!roles.inputs[0] ||
                    (has_rows(in[0]) && stays_in_rows(out, in[0], instruction.get<Strides>())));
  } else if (instruction.op == Op::strided_write) {
    fits = fits && has_rows(in[0]) && stays_in_rows(in[0], out, instruction.get<Strides>());
  } else {
    fits = false;
  }
  return fits ? std::optional(roles) : std::nullopt;
}

/// Sorts a program's instructions into those before the blocks, in them, and after them.
class RowGroups {
 public:
  RowGroups(const Program& program, std::int64_t rows)
      : program_(program), rows_(rows), places_(program.storages) {
    for (const Instruction& instruction : program.instructions) place(instruction);
  }

  bool is_worthwhile() const {
    const auto is_left_out = [this](const Instruction& i) { return is_product_of_rows(i); };
    return members_.size() >= fewest_instructions && std::ranges::none_of(before_, is_left_out) &&
           std::ranges::none_of(after_, is_left_out);
  }

  std::vector<Instruction> rewritten() && {
    RowBlocks blocks{rows_, 128, {}, {}, {}};
    Instruction all{Op::plain, {}, {}, {}, members_.front().first.source};
    Program inner = gather_members(all, blocks);
    constexpr std::size_t cached_bytes = 1 << 20;
    if (least_arena_bytes(for_rows(inner, blocks.block_rows)) > cached_bytes) {
      blocks.block_rows = 64;
    }
    for (const std::int64_t count : {blocks.block_rows, rows_ % blocks.block_rows}) {
      if (count > 0) blocks.programs.push_back(for_rows(inner, count));
    }
    static constexpr Primitive primitive{.name = "row blocks"};
    all.primitive = &primitive;
    all.row_blocks = std::make_shared<const RowBlocks>(std::move(blocks));
    before_.push_back(std::move(all));
    std::ranges::move(after_, std::back_inserter(before_));
    return std::move(before_);
  }

 private:
  enum class Place { before, inside, after };

  bool is_product_of_rows(const Instruction& i) const {
    return i.op == Op::matmul && i.inputs[0].shape[0] == rows_;
  }

  void place(const Instruction& instruction) {
    const std::optional<RowRoles> found = roles_in(instruction, rows_);
    const RowRoles roles = found.value_or(RowRoles());
    bool joins = found.has_value();
    bool waits = instruction.op == Op::update;
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      const Place from = places_[instruction.inputs[i].storage];
      waits = waits || from != Place::before;
      joins = joins && (from == Place::before || (from == Place::inside && roles.inputs[i]));
    }
    if (joins) {
      members_.emplace_back(instruction, roles);
    } else {
      (waits ? after_ : before_).push_back(instruction);
    }
    const Place results = joins && !roles.sums ? Place::inside
                          : joins || waits     ? Place::after
                                               : Place::before;
    for (const Value& output : instruction.outputs) places_[output.storage] = results;
  }

  /// Gives `all` the operands of the members that the rest of the program knows, and returns the
  /// members as a program with storages of its own.
  Program gather_members(Instruction& all, RowBlocks& blocks) {
    std::vector<bool> is_wanted(program_.storages);
    for (const int storage : program_.outputs) is_wanted[storage] = true;
    for (const Instruction& later : after_) {
      for (const Value& input : later.inputs) is_wanted[input.storage] = true;
    }
    Program inner;
    std::map<std::pair<int, bool>, int> storages;  // An input may be read both whole and cut.
    for (auto [member, roles] : members_) {
      for (std::size_t i = 0; i < member.inputs.size(); ++i) {
        Value& input = member.inputs[i];
        const auto [entry, is_new] =
            storages.try_emplace({input.storage, roles.inputs[i]}, inner.storages);
        if (is_new) {
          all.inputs.push_back(input);
          blocks.inputs.push_back({roles.inputs[i] ? input.bytes() / rows_ : 0});
          inner.inputs.push_back(inner.storages++);
        }
        input.storage = entry->second;
      }
      Value& output = member.outputs.front();
      if (roles.sums || is_wanted[output.storage]) {
        all.outputs.push_back(output);
        blocks.outputs.push_back(
            {roles.sums ? 0 : output.bytes() / rows_, roles.sums ? as_a_sum(member) : 1});
        inner.outputs.push_back(inner.storages);
      }
      storages[{output.storage, true}] = inner.storages;
      output.storage = inner.storages++;
      inner.instructions.push_back(std::move(member));
    }
    return inner;
  }

  /// Returns what the sum has to be multiplied by.
  static float as_a_sum(Instruction& member) {
    auto* reduction = std::get_if<Reduction>(&member.attributes);
    if (reduction == nullptr || reduction->kind == Reduction::Kind::sum) return 1;
    reduction->kind = Reduction::Kind::sum;
    return static_cast<float>(member.outputs[0].elements()) /
           static_cast<float>(member.inputs[0].elements());
  }

  Program for_rows(Program inner, std::int64_t count) const {
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const RowRoles& roles = members_[i].second;
      Instruction& member = inner.instructions[i];
      for (std::size_t k = 0; k < member.inputs.size(); ++k) {
        if (roles.inputs[k]) member.inputs[k].shape[0] = count;
      }
      if (!roles.sums) member.outputs.front().shape[0] = count;
    }
    fuse_neighbours(inner);
    fuse_elementwise(inner);
    return inner;
  }

  const Program& program_;
  std::int64_t rows_;
  std::vector<Place> places_;  ///< Of each storage.
  std::vector<Instruction> before_;
  std::vector<std::pair<Instruction, RowRoles>> members_;
  std::vector<Instruction> after_;
};

}  // namespace

void fuse_row_blocks(Program& program) {
  std::int64_t rows = 0;
  for (const Instruction& instruction : program.instructions) {
    if (instruction.op == Op::send) return;  // Replicas keep to one order of collectives.
    if (instruction.op == Op::matmul && instruction.outputs[0].shape.rank() == 2) {
      rows = std::max(rows, instruction.inputs[0].shape[0]);
    }
  }
  if (rows < fewest_rows) return;
  RowGroups groups(program, rows);
  if (groups.is_worthwhile()) program.instructions = std::move(groups).rewritten();
}

}  // namespace candor::detail
