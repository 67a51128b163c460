#pragma once

#include <string>

#include "candor/model.h"

namespace candor {

/// Reads a Keras 3 file: its layers and weights, and what it was compiled with, the optimizer's
/// state included. Whatever Candor does not have is an error that names it. Nothing in the file is
/// ever run.
Model load_keras(const std::string& path, const LoadOptions& options = {},
                 Location where = Location::current());

struct SaveKerasOptions {
  bool compile = true;  ///< What the model was compiled with, and the optimizer's state.
};

/// Writes a Sequential or functional model of built-in layers for `keras.saving.load_model`: all of
/// the file or none of it. With several workers, only the chief writes.
void save_keras(const Model& model, const std::string& path, const SaveKerasOptions& options = {},
                Location where = Location::current());

}  // namespace candor
