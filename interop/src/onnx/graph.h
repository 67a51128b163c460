#pragma once

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "candor/tensor.h"

namespace candor::detail {

using Sizes = std::vector<std::int64_t>;

/// An ONNX graph in the making. Values are known by their names.
class OnnxGraph {
 public:
  using Settings = std::map<std::string, std::variant<std::int64_t, Sizes, std::string>>;

  void add_input(const std::string& name, const Tensor& like);
  void add_output(const std::string& name, const std::string& value, const Tensor& like);

  /// Nodes and constants are named after `label` from here on.
  void set_label(std::string label) { label_ = std::move(label); }

  std::string op(const std::string& type, const std::vector<std::string>& inputs,
                 const Settings& settings = {});
  std::string cast(const std::string& value, DType dtype);
  std::string constant(const Tensor& value);
  std::string integers(const Sizes& values);
  /// A shape as int64 values, with the first input's rows for Shape::batch.
  std::string sizes_of(const Shape& shape);

  /// Fails if it is more than the format's 2 GiB.
  std::string encode(const std::string& name);

 private:
  std::string fresh_name(const std::string& kind);

  onnx::ModelProto model_;
  onnx::GraphProto& graph_ = *model_.mutable_graph();
  std::string label_;
  std::int64_t names_ = 0;
};

}  // namespace candor::detail
