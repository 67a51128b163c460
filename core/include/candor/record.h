#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "candor/location.h"
#include "candor/tensor.h"

namespace candor {

/// A key into a Record. It carries its line, for the error when there is no such key.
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
  Record() = default;
  Record(std::initializer_list<std::pair<std::string, Value>> entries,
         Location where = Location::current());

  /// An unknown key is an error that lists the known ones.
  const Value& operator[](const Key& key) const&;
  /// A copy, so that `for (double loss : model.fit(x, y)["loss"])` is safe.
  Value operator[](const Key& key) const&& { return (*this)[key]; }
  bool contains(const std::string& name) const;
  std::vector<std::string> keys() const;

  /// The value for `name`, added if need be.
  Value& entry(const std::string& name);

  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  /// Where `name` is, or would be, in `by_name_`.
  std::size_t place_of(const std::string& name) const;

  std::vector<std::pair<std::string, Value>> entries_;
  std::vector<std::size_t> by_name_;  ///< Positions in `entries_`.
};

/// What a step reports, as in `{{"loss", loss}, {"error", error}}`.
using Results = Record<Tensor>;

}  // namespace candor
