#pragma once

#include <string>
#include <vector>

#include "boundary.h"
#include "candor/model.h"

struct candor_model {
  explicit candor_model(const candor::Model& loaded);

  candor::Model model;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  struct Weight {
    std::string name;
    candor::Variable variable;
  };
  std::vector<Weight> weights;
};

namespace candor::detail::c {

inline const Model& model_of(const candor_model* handle) { return given(handle, "model")->model; }

}  // namespace candor::detail::c
