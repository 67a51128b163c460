#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "candor/dtype.h"

namespace candor {

/// Settings that can be kept in a file: nothing, a bool, a number, a text, a list, or named
/// settings, as in `{{"units", 32}, {"mode", "fast"}}`. Asking for the wrong kind is an error.
class Config {
 public:
  enum class Kind : std::uint8_t { nothing, flag, number, text, list, named };

  Config() = default;
  template <Arithmetic T>
  Config(T value)
      : kind_(std::is_same_v<T, bool> ? Kind::flag : Kind::number),
        number_(static_cast<double>(value)) {}
  Config(std::string text) : kind_(Kind::text), text_(std::move(text)) {}
  Config(const char* text) : Config(std::string(text)) {}
  Config(std::initializer_list<std::pair<std::string, Config>> settings);

  /// From any range of things that make a Config.
  template <class Range>
  static Config list(const Range& items) {
    Config made;
    made.kind_ = Kind::list;
    for (const auto& item : items) made.items_.emplace_back(item);
    return made;
  }

  Kind kind() const { return kind_; }
  bool defined() const { return kind_ != Kind::nothing; }

  bool flag() const;
  double number() const;
  /// A whole number, which is exact up to 2^53.
  std::int64_t integer() const;
  const std::string& text() const;
  const std::vector<Config>& items() const;
  const Config& item(std::size_t index) const;

  /// Nothing, if there is no such setting.
  const Config& operator[](const std::string& key) const;
  const std::vector<std::string>& keys() const { return keys_; }
  /// The values that go with keys().
  const std::vector<Config>& values() const { return items_; }
  /// Adds a setting whose key is new.
  Config& add(std::string key, Config value);

 private:
  void require(Kind kind) const;

  Kind kind_ = Kind::nothing;
  double number_ = 0;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Config> items_;
};

}  // namespace candor
