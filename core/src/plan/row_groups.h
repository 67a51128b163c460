#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "plan/row_blocks.h"

namespace candor::detail {

/// How an instruction can be cut along the rows.
struct RowRoles {
  std::vector<bool> inputs;  ///< Whether each is cut.
  bool sums = false;         ///< Its result is the sum of the blocks', and is not cut.
};

/// Nothing unless it treats `rows` rows alike, and cannot fail.
std::optional<RowRoles> roles_in(const Instruction& instruction, std::int64_t rows);

/// Sorts some consecutive instructions of a program into those before the blocks of rows, in them,
/// and after them.
class RowGroups {
 public:
  RowGroups(const Program& program, std::span<const Instruction> some, std::int64_t rows);

  std::size_t member_count() const { return members_.size(); }
  template <class Predicate>
  bool leaves_out_any(Predicate is_it) const {
    return std::ranges::any_of(before_, is_it) || std::ranges::any_of(after_, is_it);
  }
  /// Of the results that then never leave the cache.
  std::size_t hidden_bytes() const;

  /// The members as a program of their own, for a block of `count` rows.
  Program for_rows(std::int64_t count) const;
  /// What stands for all the instructions. `fuse`, if given, is applied to a block's program.
  std::vector<Instruction> rewritten(std::int64_t block_rows, void (*fuse)(Program&) = nullptr) &&;

 private:
  enum class Place { before, inside, after };

  void place(const Instruction& instruction);
  void gather_members();

  std::int64_t rows_;
  std::vector<Place> places_;    ///< Of each storage.
  std::vector<bool> is_wanted_;  ///< Whether anything but the members reads it.
  std::vector<Instruction> before_;
  std::vector<std::pair<Instruction, RowRoles>> members_;
  std::vector<Instruction> after_;
  Instruction all_{Op::plain, {}, {}, {}, 0};
  RowBlocks blocks_{};
  Program inner_;
};

}  // namespace candor::detail
