#include "backend/cpu/conv/blocks.h"

namespace candor::detail::cpu {
namespace {

/// Images and weights alike are matrices, in which a group has some of the columns.
class GroupColumns {
 public:
  GroupColumns(std::int64_t elements, std::int64_t columns, std::int64_t groups)
      : rows_(elements / columns),
        step_(columns),
        width_(columns / groups),
        parts_(rows_, width_) {}

  /// Of one group, by itself.
  std::int64_t floats() const { return round_up(rows_ * width_, cache_line); }

  void take(std::int64_t group, const float* all, float* own) const {
    copy(all + group * width_, step_, own, width_);
  }
  void put(std::int64_t group, const float* own, float* all) const {
    copy(own, width_, all + group * width_, step_);
  }

 private:
  void copy(const float* from, std::int64_t from_step, float* to, std::int64_t to_step) const {
    parts_.run([&](int, std::int64_t begin, std::int64_t end) {
      loops().products.copy_rows({end - begin, width_, from + begin * from_step, from_step,
                                  to + begin * to_step, to_step});
    });
  }

  std::int64_t rows_;
  std::int64_t step_;
  std::int64_t width_;
  Partition parts_;
};

}  // namespace

Algorithm group_by_group(const Convolution& c) {
  const std::int64_t groups = c.window.groups;
  Convolution one{c.pass, c.x.with(-1, c.x[-1] / groups), c.y.with(-1, c.y[-1] / groups), c.window};
  one.window.groups = 1;
  const Algorithm each = choose_algorithm(one);

  const GroupColumns source(c.source().elements(), c.source()[-1], groups);
  const GroupColumns target(c.target().elements(), c.target()[-1], groups);
  const GroupColumns weights(c.weights(), c.y[-1], groups);
  const GroupColumns second = c.pass == Op::conv_kernel_grad ? target : weights;
  const GroupColumns result = c.pass == Op::conv_kernel_grad ? weights : target;
  const auto run = [=](const Factors& all) {
    float* own_source = all.scratch;
    float* own_second = own_source + source.floats();
    float* own_result = own_second + second.floats();
    for (std::int64_t group = 0; group < groups; ++group) {
      source.take(group, all.first, own_source);
      second.take(group, all.second, own_second);
      each.run({own_source, own_second, own_result, {}, own_result + result.floats()});
      result.put(group, own_result, all.result);
    }
  };
  return {run, source.floats() + second.floats() + result.floats() + each.scratch_floats,
          each.name + ", group by group"};
}

}  // namespace candor::detail::cpu
