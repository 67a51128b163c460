#include "plan/row_groups.h"

#include <map>

namespace candor::detail {
namespace {

/// With larger weights, packing them again for each block would cost more than the cache saves.
constexpr std::int64_t most_weights = 16'384;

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

/// Returns what the sum has to be multiplied by.
float as_a_sum(Instruction& member) {
  auto* reduction = std::get_if<Reduction>(&member.attributes);
  if (reduction == nullptr || reduction->kind == Reduction::Kind::sum) return 1;
  reduction->kind = Reduction::Kind::sum;
  return static_cast<float>(member.outputs[0].elements()) /
         static_cast<float>(member.inputs[0].elements());
}

}  // namespace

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

RowGroups::RowGroups(const Program& program, std::span<const Instruction> some, std::int64_t rows)
    : rows_(rows), places_(program.storages), is_wanted_(program.storages) {
  for (const Instruction& instruction : some) place(instruction);
  const auto want_inputs = [this](const Instruction& later) {
    for (const Value& input : later.inputs) is_wanted_[input.storage] = true;
  };
  for (const int storage : program.outputs) is_wanted_[storage] = true;
  std::ranges::for_each(after_, want_inputs);
  std::for_each(std::to_address(some.end()), std::to_address(program.instructions.end()),
                want_inputs);
  gather_members();
}

std::size_t RowGroups::hidden_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [member, roles] : members_) {
    if (!roles.sums && !is_wanted_[member.outputs[0].storage]) bytes += member.outputs[0].bytes();
  }
  return bytes;
}

Program RowGroups::for_rows(std::int64_t count) const {
  Program inner = inner_;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const RowRoles& roles = members_[i].second;
    Instruction& member = inner.instructions[i];
    for (std::size_t k = 0; k < member.inputs.size(); ++k) {
      if (roles.inputs[k]) member.inputs[k].shape[0] = count;
    }
    if (!roles.sums) member.outputs.front().shape[0] = count;
  }
  return inner;
}

std::vector<Instruction> RowGroups::rewritten(std::int64_t block_rows, void (*fuse)(Program&)) && {
  blocks_.rows = rows_;
  blocks_.block_rows = block_rows;
  for (const std::int64_t count : {block_rows, rows_ % block_rows}) {
    if (count == 0) continue;
    blocks_.programs.push_back(for_rows(count));
    if (fuse != nullptr) fuse(blocks_.programs.back());
  }
  static constexpr Primitive primitive{.name = "row blocks"};
  all_.primitive = &primitive;
  all_.source = members_.front().first.source;
  all_.row_blocks = std::make_shared<const RowBlocks>(std::move(blocks_));
  before_.push_back(std::move(all_));
  std::ranges::move(after_, std::back_inserter(before_));
  return std::move(before_);
}

void RowGroups::place(const Instruction& instruction) {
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

/// Gives the one instruction the operands that the rest of the program knows, and the members
/// storages of their own.
void RowGroups::gather_members() {
  std::map<std::pair<int, bool>, int> storages;  // An input may be read both whole and cut.
  for (auto [member, roles] : members_) {
    for (std::size_t i = 0; i < member.inputs.size(); ++i) {
      Value& input = member.inputs[i];
      const auto [entry, is_new] =
          storages.try_emplace({input.storage, roles.inputs[i]}, inner_.storages);
      if (is_new) {
        all_.inputs.push_back(input);
        blocks_.inputs.push_back({roles.inputs[i] ? input.bytes() / rows_ : 0});
        inner_.inputs.push_back(inner_.storages++);
      }
      input.storage = entry->second;
    }
    Value& output = member.outputs.front();
    if (roles.sums || is_wanted_[output.storage]) {
      all_.outputs.push_back(output);
      blocks_.outputs.push_back(
          {roles.sums ? 0 : output.bytes() / rows_, roles.sums ? as_a_sum(member) : 1});
      inner_.outputs.push_back(inner_.storages);
    }
    storages[{output.storage, true}] = inner_.storages;
    output.storage = inner_.storages++;
    inner_.instructions.push_back(std::move(member));
  }
}

}  // namespace candor::detail
