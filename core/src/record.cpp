#include "candor/record.h"

#include <algorithm>

#include "diagnostics/report.h"

namespace candor {

template <class Value>
Record<Value>::Record(std::initializer_list<std::pair<std::string, Value>> entries,
                      Location where) {
  for (const auto& [name, value] : entries) {
    if (contains(name)) {
      detail::fail({.code = "duplicate-name",
                    .message = fmt::format("two results are named '{}'", name),
                    .fix = "give each its own name",
                    .where = where});
    }
    entries_.emplace_back(name, value);
  }
}

template <class Value>
const Value& Record<Value>::operator[](const Key& key) const& {
  std::vector<std::string_view> known;
  for (const auto& [name, value] : entries_) {
    if (name == key.name) return value;
    known.emplace_back(name);
  }
  const detail::SiteScope site(detail::site_at(key.where));
  detail::reject_name("result", key.name, known);
}

template <class Value>
bool Record<Value>::contains(const std::string& name) const {
  return std::ranges::any_of(entries_, [&](const auto& entry) { return entry.first == name; });
}

template <class Value>
std::vector<std::string> Record<Value>::keys() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.push_back(entry.first);
  return names;
}

template <class Value>
Value& Record<Value>::entry(const std::string& name) {
  for (auto& [key, value] : entries_) {
    if (key == name) return value;
  }
  return entries_.emplace_back(name, Value()).second;
}

template class Record<Tensor>;
template class Record<double>;
template class Record<std::vector<double>>;

}  // namespace candor
