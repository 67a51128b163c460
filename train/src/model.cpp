#include "candor/model.h"

#include "chain.h"
#include "compiled.h"
#include "diagnostics/report.h"
#include "functional.h"

namespace candor {

using namespace detail;

Model::Model(const Tensors& inputs, const Tensors& outputs, Location where)
    : Model(Layer(make_functional(inputs, outputs, where))) {}

Model::Model(const Layer& layer)
    : Layer(layer), compiled_(std::make_shared<std::shared_ptr<const Compiled>>()) {}

void Model::build(const Shape& example, Location where) const {
  const EntryScope scope("build", where);
  (*this)(Input(example));
}

void Model::compile(CompileOptions options, Location where) const {
  const EntryScope scope("compile", where);
  if (options.loss.each.empty()) {
    fail({.code = "invalid-argument",
          .message = "no loss is given",
          .fix = "add one, as in .loss = \"sparse_categorical_crossentropy\" or .loss = \"mse\""});
  }
  for (const double weight : options.loss_weights) {
    require_non_negative("each of loss_weights", weight);
  }
  *compiled_ = std::make_shared<const Compiled>(Compiled{std::move(options)});
}

const Compiled& Model::compiled() const {
  if (*compiled_ != nullptr) return **compiled_;
  fail({.code = "not-compiled",
        .message = fmt::format("'{}' has no loss or optimizer yet", name()),
        .fix = "call compile first, as in model.compile({.optimizer = Adam(), .loss = \"mse\"})"});
}

Optimizer Model::optimizer(Location where) const {
  const EntryScope scope("optimizer", where);
  return compiled().options.optimizer;
}

Sequential::Sequential(const std::shared_ptr<Chain>& chain) : Model(Layer(chain)), chain_(chain) {}

Sequential::Sequential(std::initializer_list<Entry> entries, Location where)
    : Sequential(std::make_shared<Chain>(where)) {
  for (const Entry& entry : entries) add(entry);
}

void Sequential::add(const Entry& entry) const {
  const EntryScope scope("Sequential", entry.where_);
  if (entry.layer_) {
    chain_->append(*entry.layer_);
  } else {
    chain_->start(entry.input_);
  }
}

}  // namespace candor
