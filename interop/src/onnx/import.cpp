// From an ONNX file to a graph as plain data. The operators are in layers/src/imported.

#include <algorithm>
#include <set>

#include "base/open_sizes.h"
#include "base/paths.h"
#include "base/report.h"
#include "byte_reader.h"
#include "candor/onnx.h"
#include "file_format.h"
#include "imported/graph.h"
#include "onnx/reading.h"
#include "onnx/versions.h"
#include "serialize/constants.h"
#include "storage/model_file.h"
#include "strategy_access.h"

namespace candor {
namespace {

using namespace detail;

constexpr int most_onnx_nodes = 1 << 18;

onnx::ModelProto parse_onnx_file(const std::string& path) {
  onnx::ModelProto model;
  const bool is_sound = ByteReader(path).size() <= INT32_MAX &&
                        model.ParseFromString(read_whole_file(path)) && model.has_graph();
  if (!is_sound) {
    refuse_other_format(path, FileFormat::onnx);
    fail({.code = "file-format",
          .message = fmt::format("'{}' is not an ONNX model, or is cut short", path),
          .fix = "give a file that torch.onnx.export or another exporter has written"});
  }
  if (model.graph().node_size() > most_onnx_nodes) reject_onnx_file("it has over 2^18 nodes");
  return model;
}

class OnnxGraphReader {
 public:
  OnnxGraphReader(onnx::GraphProto& stored, std::filesystem::path file)
      : stored_(stored), file_(std::move(file)) {}

  imported::Graph read(std::int64_t opset, const std::vector<std::string>& outputs) {
    graph_.opset = opset;
    for (onnx::TensorProto& tensor : *stored_.mutable_initializer()) {
      define(tensor.name());
      tensors_[tensor.name()] = &tensor;
    }
    for (const onnx::ValueInfoProto& input : stored_.input()) {
      if (!tensors_.contains(input.name())) define(input.name());
    }
    for (onnx::NodeProto& node : *stored_.mutable_node()) add_node(node);
    name_outputs(outputs);
    imported::prune(graph_);
    refuse_obstacles();
    take_tensors();
    describe_ends();
    return std::move(graph_);
  }

 private:
  void define(const std::string& name) {
    if (name.empty() || !defined_.insert(name).second) {
      reject_onnx_file(fmt::format("the name '{}' does not stand for one value", name));
    }
  }

  /// Nothing for a kind that none of our operators takes.
  Config attribute_of(onnx::AttributeProto& attribute) const {
    using Kind = onnx::AttributeProto;
    const Kind::AttributeType kind = attribute.type();
    if (kind == Kind::FLOAT) return attribute.f();
    if (kind == Kind::INT) return attribute.i();
    if (kind == Kind::STRING) return attribute.s();
    if (kind == Kind::FLOATS) return Config::list(attribute.floats());
    if (kind == Kind::INTS) return Config::list(attribute.ints());
    if (kind == Kind::STRINGS) return Config::list(attribute.strings());
    if (kind != Kind::TENSOR) return {};
    return describe_constant(take_onnx_tensor(*attribute.mutable_t(), file_));
  }

  /// Makes the value of a Constant a stored tensor like the others. False if it is of a rare kind.
  bool note_constant(onnx::NodeProto& node) {
    if (node.attribute_size() != 1 || node.output_size() != 1) return false;
    onnx::AttributeProto& given = *node.mutable_attribute(0);
    onnx::TensorProto& tensor = *given.mutable_t();
    if (given.name() == "value_int") given.add_ints(given.i());
    if (given.name() == "value_float") given.add_floats(given.f());
    if (given.name().starts_with("value_int")) {
      tensor.set_data_type(onnx::TensorProto::INT64);
      *tensor.mutable_int64_data() = given.ints();
    } else if (given.name().starts_with("value_float")) {
      tensor.set_data_type(onnx::TensorProto::FLOAT);
      *tensor.mutable_float_data() = given.floats();
    } else if (given.name() != "value") {
      return false;
    }
    if (given.name().ends_with('s')) tensor.add_dims(given.ints_size() + given.floats_size());
    tensor.set_name(node.output(0));
    tensors_[node.output(0)] = &tensor;
    literals_.insert(node.output(0));
    return true;
  }

  void add_node(onnx::NodeProto& node) {
    for (const std::string& name : node.input()) {
      if (name.empty() || defined_.contains(name)) continue;
      reject_onnx_file(
          fmt::format("a {} uses '{}', which nothing before it gives", node.op_type(), name));
    }
    for (const std::string& name : node.output()) {
      if (!name.empty()) define(name);
    }
    const bool is_standard = node.domain().empty() || node.domain() == "ai.onnx";
    if (is_standard && node.op_type() == "Constant" && note_constant(node)) return;
    imported::GraphNode& made = graph_.nodes.emplace_back();
    made.type = is_standard ? node.op_type() : node.domain() + "." + node.op_type();
    made.name = node.name();
    made.inputs.assign(node.input().begin(), node.input().end());
    made.outputs.assign(node.output().begin(), node.output().end());
    if (node.attribute_size() > 64) reject_onnx_file("a node has over 64 attributes");
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      made.attributes.add(attribute.name(), attribute_of(attribute));
    }
  }

  void name_outputs(const std::vector<std::string>& chosen) {
    for (const std::string& name : chosen) {
      if (!defined_.contains(name)) {
        reject_name("ONNX value", name,
                    std::vector<std::string_view>(defined_.begin(), defined_.end()));
      }
      graph_.outputs.push_back({name});
    }
    if (!chosen.empty()) return;
    for (const onnx::ValueInfoProto& output : stored_.output()) {
      if (!defined_.contains(output.name())) reject_onnx_file("nothing gives one of its outputs");
      graph_.outputs.push_back({output.name()});
    }
    if (graph_.outputs.empty()) reject_onnx_file("it has no outputs");
  }

  void refuse_obstacles() const {
    std::map<std::string, std::size_t> counts;
    for (const imported::GraphNode& node : graph_.nodes) {
      if (const std::string obstacle = obstacle_in(node); !obstacle.empty()) ++counts[obstacle];
    }
    if (counts.empty()) return;
    Diagnostic refusal{
        .code = "not-convertible",
        .message = "the model has ONNX operators that Candor cannot run",
        .fix = "export the model without them, or load only what comes before them, with .outputs"};
    for (const auto& [obstacle, count] : counts) {
      refusal.facts.push_back(fmt::format("{}: {}", obstacle, count_of(count, "node")));
    }
    fail(std::move(refusal));
  }

  void take_tensors() {
    const auto take = [&](const std::string& name) {
      const auto found = tensors_.find(name);
      if (found == tensors_.end() || graph_.weights.contains(name)) return;
      using Use = imported::GraphWeight::Use;
      graph_.weights[name] = {take_onnx_tensor(*found->second, file_),
                              literals_.contains(name) ? Use::fixed : Use::learned};
    };
    for (const imported::GraphNode& node : graph_.nodes) std::ranges::for_each(node.inputs, take);
    for (const imported::GraphEnd& end : graph_.outputs) take(end.name);
  }

  /// Axes of one name share a symbol. The first input's first axis is the batch, if it is open.
  std::int64_t size_of_axis(const onnx::TensorShapeProto::Dimension& axis, bool is_first) {
    if (axis.has_dim_value() && axis.dim_value() >= 0 && axis.dim_value() < least_symbol) {
      return axis.dim_value();
    }
    if (axis.dim_param().empty()) return is_first ? Shape::batch : new_open_size();
    const bool is_batch = is_first && graph_.inputs.empty();
    if (!symbols_.contains(axis.dim_param())) {
      symbols_[axis.dim_param()] = is_batch ? Shape::batch : new_open_size();
    }
    return symbols_[axis.dim_param()];
  }

  imported::GraphEnd end_from(const onnx::ValueInfoProto& info) {
    if (!info.type().has_tensor_type()) {
      fail({.code = "not-convertible",
            .message =
                fmt::format("'{}' is a sequence, a map or optional, and no tensor", info.name()),
            .fix = "export a model that takes and gives only tensors"});
    }
    const onnx::TypeProto::Tensor& type = info.type().tensor_type();
    imported::GraphEnd end{info.name(), onnx_dtype(type.elem_type(), info.name())};
    for (const auto& axis : type.shape().dim()) {
      end.shape = end.shape.inserted(-1, size_of_axis(axis, end.shape.rank() == 0));
    }
    check_sizes(end.shape);
    return end;
  }

  void describe_ends() {
    for (const onnx::ValueInfoProto& input : stored_.input()) {
      if (!tensors_.contains(input.name())) graph_.inputs.push_back(end_from(input));
    }
    if (graph_.inputs.empty()) {
      fail({.code = "not-convertible",
            .message = "the ONNX graph has no inputs",
            .fix = "export a model that computes from its inputs"});
    }
    for (imported::GraphEnd& end : graph_.outputs) {
      const auto found = std::ranges::find(stored_.output(), end.name, &onnx::ValueInfoProto::name);
      if (found != stored_.output().end()) end = end_from(*found);
    }
  }

  onnx::GraphProto& stored_;
  std::filesystem::path file_;
  imported::Graph graph_;
  std::set<std::string> defined_;
  std::map<std::string, onnx::TensorProto*> tensors_;
  std::set<std::string> literals_;  ///< Those of the tensors that Constant nodes hold.
  std::map<std::string, std::int64_t> symbols_;
};

imported::Graph read_onnx_graph(const std::string& path, const OnnxOptions& options) {
  onnx::ModelProto model = parse_onnx_file(path);
  const std::int64_t opset = settle_opset(model);
  return OnnxGraphReader(*model.mutable_graph(), absolute(path_of(path)))
      .read(opset, options.outputs);
}

}  // namespace

Model load_onnx(const std::string& path, const OnnxOptions& options, Location where) {
  const EntryScope scope("load_onnx", where);
  refuse_inside_run("load_onnx");
  std::vector<Model> loaded;
  while_loading(path, [&] { loaded.emplace_back(make_network(read_onnx_graph(path, options))); });
  return loaded.front();
}

}  // namespace candor
