#include "backend/cpu/onednn/onednn.h"

#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>
#include <tuple>
#include <unordered_map>

#include "backend/cpu/parallel.h"
#include "base/report.h"

namespace candor::detail::cpu {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

const dnnl::engine& engine() {
  // Never destroyed: plans in thread-local caches may outlive every static.
  static const auto* const instance = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *instance;
}

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

[[noreturn]] void reject(const dnnl::error& error) {
  const bool memory_ran_out = error.status == dnnl_out_of_memory;
  throw Fault{{.code = memory_ran_out ? "out-of-memory" : "unsupported",
               .message = memory_ran_out
                              ? "memory ran out while computing this op"
                              : "the CPU back end has no kernel for this op at these sizes",
               .facts = {fmt::format("{} said: {}", onednn_version(), error.what())},
               .fix = "use a smaller batch or smaller images"}};
}

memory::desc describe(const memory::dims& sizes, Tag tag) {
  return {sizes, memory::data_type::f32, tag};
}

/// With oneDNN's own scratchpad, a primitive would have to stay on the thread that made it.
dnnl::primitive_attr with_our_scratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

memory::desc describe_images(const Shape& shape) {
  memory::dims sizes{shape[0], shape[-1]};
  sizes.insert(sizes.end(), shape.begin() + 1, shape.end() - 1);
  return describe(sizes, shape.rank() == 4 ? Tag::nhwc : Tag::ndhwc);
}

/// A grouped convolution in oneDNN's terms, whose sizes are always listed channels-first.
struct Problem {
  memory::desc images, result, kernel, any_kernel;
  memory::dims strides, dilation, pad_before, pad_after;

  Problem(const Shape& x, const Shape& y, const Window& w)
      : images(describe_images(x)), result(describe_images(y)) {
    memory::dims sizes{w.groups, y[-1] / w.groups, x[-1] / w.groups};
    for (int axis = 1; axis < x.rank() - 1; ++axis) {
      const WindowAxis& along = w.along(x, axis);
      sizes.push_back(along.size);
      strides.push_back(along.stride);
      dilation.push_back(along.dilation - 1);
      pad_before.push_back(along.pad_before);
      const std::int64_t reach = (y[axis] - 1) * along.stride + along.span();
      pad_after.push_back(std::max<std::int64_t>(0, reach - along.pad_before - x[axis]));
    }
    kernel = describe(sizes, x.rank() == 4 ? Tag::hwigo : Tag::dhwigo);
    any_kernel = describe(sizes, Tag::any);
  }

  /// `operands` are the leading arguments of the primitive's description, and `hint` the last.
  template <class Kind, class... Operands, class... Hint>
  typename Kind::primitive_desc choose(const std::tuple<Operands...>& operands,
                                       const Hint&... hint) const {
    const dnnl::primitive_attr attributes = with_our_scratch();
    return std::apply(
        [&](const auto&... leading) -> typename Kind::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
          return {engine(),   leading..., strides, dilation,
                  pad_before, pad_after,  hint..., attributes};
#else
          return {typename Kind::desc(leading..., strides, dilation, pad_before, pad_after),
                  attributes, engine(), hint...};
#endif
        },
        operands);
  }
};

/// Primitives in order, with each of their memories bound to an operand or to part of the scratch.
class Sequence {
 public:
  memory input(std::size_t index, const memory::desc& layout) {
    return bind(Place::input, index, layout);
  }
  memory output(const memory::desc& layout) { return bind(Place::output, 0, layout); }

  memory scratch(const memory::desc& layout) {
    const std::size_t offset = scratch_bytes_;
    scratch_bytes_ += divide_up(static_cast<std::int64_t>(layout.get_size()), 64) * 64;
    return bind(Place::scratch, offset, layout);
  }

  void add(const dnnl::primitive_desc_base& description, const dnnl::primitive& primitive,
           std::unordered_map<int, memory> arguments) {
    if (description.scratchpad_desc().get_size() > 0) {
      arguments.emplace(DNNL_ARG_SCRATCHPAD, scratch(description.scratchpad_desc()));
    }
    steps_.push_back({primitive, std::move(arguments)});
  }

  void reorder(const memory& from, const memory& to) {
    const dnnl::reorder::primitive_desc description(from, to, with_our_scratch());
    add(description, dnnl::reorder(description), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  /// `from`, copied into `layout` if it has another.
  memory in_layout(const memory& from, const memory::desc& layout) {
    if (from.get_desc() == layout) return from;
    const memory to = scratch(layout);
    reorder(from, to);
    return to;
  }

  Kernel kernel(const dnnl::primitive_desc_base& main) const {
    const std::string_view name = main.impl_info_str();
    return {*this,
            scratch_bytes_,
            {},
            fmt::format("oneDNN {}{}", name,
                        name.starts_with("ref") || name.find("gemm:") != std::string_view::npos
                            ? " (slow fall-back)"
                            : "")};
  }

  void operator()(const Operands& io) const {
    try {
      for (const auto& [place, index, bound] : bindings_) {
        bound.set_data_handle(place == Place::input    ? io.inputs[index]
                              : place == Place::output ? io.outputs[index]
                                                       : io.scratch + index);
      }
      for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
    } catch (const dnnl::error& error) {
      reject(error);
    }
  }

 private:
  enum class Place { input, output, scratch };
  struct Binding {
    Place place;
    std::size_t index;
    memory bound;
  };
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, memory> arguments;
  };

  memory bind(Place place, std::size_t index, const memory::desc& layout) {
    return bindings_.emplace_back(Binding{place, index, memory(layout, engine(), DNNL_MEMORY_NONE)})
        .bound;
  }

  dnnl::stream stream_{engine()};
  std::vector<Binding> bindings_;
  std::vector<Step> steps_;
  std::size_t scratch_bytes_ = 0;
};

constexpr auto direct = dnnl::algorithm::convolution_direct;

auto choose_forward(const Problem& p) {
  return p.choose<dnnl::convolution_forward>(
      std::tuple(dnnl::prop_kind::forward_training, direct, p.images, p.any_kernel, p.result));
}

Kernel forward(const Problem& p) {
  const auto chosen = choose_forward(p);
  Sequence s;
  const memory kernel = s.in_layout(s.input(1, p.kernel), chosen.weights_desc());
  s.add(chosen, dnnl::convolution_forward(chosen),
        {{DNNL_ARG_SRC, s.input(0, p.images)},
         {DNNL_ARG_WEIGHTS, kernel},
         {DNNL_ARG_DST, s.output(p.result)}});
  return s.kernel(chosen);
}

Kernel input_gradient(const Problem& p) {
  const auto chosen = p.choose<dnnl::convolution_backward_data>(
      std::tuple(direct, p.images, p.any_kernel, p.result), choose_forward(p));
  Sequence s;
  const memory kernel = s.in_layout(s.input(1, p.kernel), chosen.weights_desc());
  s.add(chosen, dnnl::convolution_backward_data(chosen),
        {{DNNL_ARG_DIFF_DST, s.input(0, p.result)},
         {DNNL_ARG_WEIGHTS, kernel},
         {DNNL_ARG_DIFF_SRC, s.output(p.images)}});
  return s.kernel(chosen);
}

Kernel kernel_gradient(const Problem& p) {
  const auto chosen = p.choose<dnnl::convolution_backward_weights>(
      std::tuple(direct, p.images, p.any_kernel, p.result), choose_forward(p));
  Sequence s;
  const memory result = s.output(p.kernel);
  const bool packed = chosen.diff_weights_desc() != p.kernel;
  const memory written = packed ? s.scratch(chosen.diff_weights_desc()) : result;
  s.add(chosen, dnnl::convolution_backward_weights(chosen),
        {{DNNL_ARG_SRC, s.input(0, p.images)},
         {DNNL_ARG_DIFF_DST, s.input(1, p.result)},
         {DNNL_ARG_DIFF_WEIGHTS, written}});
  if (packed) s.reorder(written, result);
  return s.kernel(chosen);
}

void sgemm(const Product& product, std::int64_t first, std::int64_t terms, const float* a,
           const float* b, float* c) {
  const auto [m, n, k, transpose_a, transpose_b] = product;
  const dnnl::status status =
      dnnl::sgemm(transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', m, n, terms, 1,
                  a + first * (transpose_a ? m : 1), transpose_a ? m : k,
                  b + first * (transpose_b ? 1 : n), transpose_b ? k : n, 0, c, n);
  if (status != dnnl::status::success) reject({static_cast<dnnl_status_t>(status), "sgemm failed"});
}

Kernel make_onednn_convolution(const Convolution& convolution) {
  try {
    const Problem problem(convolution.x, convolution.y, convolution.window);
    if (convolution.pass == Op::conv) return forward(problem);
    return convolution.is_transposed() ? input_gradient(problem) : kernel_gradient(problem);
  } catch (const dnnl::error& error) {
    reject(error);
  }
}

}  // namespace

const OneDnn* onednn() {
  static constexpr OneDnn library{onednn_version, sgemm, make_onednn_convolution};
  return loops().products.lanes >= 8 ? &library : nullptr;
}

}  // namespace candor::detail::cpu
