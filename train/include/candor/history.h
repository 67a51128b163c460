#pragma once

#include <string>
#include <utility>
#include <vector>

#include "candor/location.h"

namespace candor {

/// A key into Logs or History. It carries its line, for the error when there is no such key.
struct Key {
  Key(const char* text, Location at = Location::current()) : name(text), where(at) {}
  Key(std::string text, Location at = Location::current()) : name(std::move(text)), where(at) {}

  std::string name;
  Location where;
};

/// Named values in the order in which they were first set.
template <class Value>
class Record {
 public:
  /// An unknown key is an error that lists the known ones.
  const Value& operator[](const Key& key) const&;
  /// A copy, so that `for (double loss : model.fit(x, y)["loss"])` is safe.
  Value operator[](const Key& key) const&& { return (*this)[key]; }
  bool contains(const std::string& name) const;
  std::vector<std::string> keys() const;

  /// The value for `name`, added if need be.
  Value& entry(const std::string& name);

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<std::pair<std::string, Value>> entries_;
};

/// "loss" and each metric. With several outputs, each one's own come as "<output>_<name>".
using Logs = Record<double>;

/// The Logs of each epoch, and with "val_" in front those on the validation data.
using History = Record<std::vector<double>>;

}  // namespace candor
