#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "candor/per_replica.h"
#include "candor/record.h"

// What Strategy's templates are made of. Nothing here is for users.

namespace candor::detail {

class Mirror;

/// Puts the thread in a strategy's scope until the end of the block.
class InScope {
 public:
  explicit InScope(Team* team);
  InScope(const InScope&) = delete;
  InScope& operator=(const InScope&) = delete;
  ~InScope();

 private:
  Mirror* outer_;
};

template <class T>
void as_per_replica(const PerReplica<T>&);

template <class T>
concept IsPerReplica = requires(const T& value) { as_per_replica(value); };

template <class T>
decltype(auto) part_of(const T& argument, [[maybe_unused]] std::size_t replica) {
  if constexpr (IsPerReplica<T>) {
    return argument.parts()[replica];
  } else {
    return argument;
  }
}

template <class T>
using PartOf = decltype(part_of(std::declval<const T&>(), 0));

/// What run needs to know of its arguments.
struct RunArguments {
  std::vector<std::size_t> part_counts;
  const DistributedBatch* batch = nullptr;  ///< The first, if there are several.
  bool batch_sizes_differ = false;

  template <class T>
  void note([[maybe_unused]] const T& argument) {
    if constexpr (IsPerReplica<T>) part_counts.push_back(argument.parts().size());
    if constexpr (std::is_same_v<T, DistributedBatch>) {
      if (batch == nullptr) batch = &argument;
      if (argument.global_size() != batch->global_size()) batch_sizes_differ = true;
    }
  }
};

void declare_tensors(const Tensors& result);
void declare_named(const Results& result);

/// Has the replicas compare the structure of their results, if it is one that Candor knows.
template <class T>
void declare_result([[maybe_unused]] const T& result) {
  if constexpr (std::is_same_v<T, Results>) {
    declare_named(result);
  } else if constexpr (std::is_base_of_v<Tensor, T> || std::is_same_v<T, std::vector<Tensor>>) {
    declare_tensors(result);
  } else if constexpr (std::is_same_v<T, std::optional<Tensor>>) {
    declare_tensors(result.value_or(Tensor()));
  }
}

}  // namespace candor::detail
