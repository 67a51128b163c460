#pragma once

// Keras spells a layer, a loss or an optimizer as its module, its class and its options.

#include <string>
#include <vector>

#include "candor/config.h"

namespace candor::detail {

/// What one library has and the other lacks, a line each.
using Obstacles = std::vector<std::string>;

using OptionNames = std::vector<std::string>;

/// A class of both libraries, with the options that have the same names in both.
struct KerasClass {
  std::string name;
  std::string ours;
  OptionNames options{};
};

/// Null if there is none. A class of the user's never passes for the one of Keras's with its name.
const KerasClass* find_keras_class(const Config& object, const std::string& module,
                                   const std::vector<KerasClass>& classes);
const KerasClass* find_our_class(const std::string& kind, const std::vector<KerasClass>& classes);

/// Adds to `obstacles` each of the other options that asks for more than Candor does anyway.
void refuse_other_options(const Config& options, const OptionNames& known, const std::string& owner,
                          Obstacles& obstacles);

Config pick_options(const Config& options, const OptionNames& names);
Config keras_object(const std::string& module, const std::string& name, Config options);

/// A value of the file's, short enough for a message.
std::string spell_keras_value(const Config& value);

/// "Conv2DTranspose" gives "conv2d_transpose", and "ReLU" gives "re_lu".
std::string keras_snake_case(const std::string& name);

inline bool is_text(const Config& value) { return value.kind() == Config::Kind::text; }
inline bool is_number(const Config& value) { return value.kind() == Config::Kind::number; }
inline bool is_list(const Config& value) { return value.kind() == Config::Kind::list; }
inline bool is_keras_object(const Config& value) {
  return value.kind() == Config::Kind::named && is_text(value["class_name"]);
}
/// Keras leaves out the list when a model has only one input or output.
inline Config one_or_list(const std::vector<Config>& each) {
  return each.size() == 1 ? each.front() : Config::list(each);
}
inline Config no_options() {
  return Config(std::initializer_list<std::pair<std::string, Config>>{});
}

}  // namespace candor::detail
