#pragma once

#include <span>
#include <string>

#include "base/report.h"
#include "candor/c_api.h"
#include "candor/tensor.h"

// What every call from C needs: its arguments checked, and its exceptions caught.

struct candor_error {
  candor::Error error;
};

struct candor_tensor {
  explicit candor_tensor(const candor::Tensor& value);

  candor::Tensor tensor;
  std::span<const std::byte> bytes;
};

namespace candor::detail::c {

/// Inside a handler: the exception, as something to return.
candor_error* current_error() noexcept;

/// C gives no line, so the name of the `function` stands for the user's place.
template <class Work>
candor_error* guarded(const char* function, Work work) noexcept {
  try {
    const EntryScope scope(nullptr, {function, 0});
    work();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

[[noreturn]] void reject_null(const char* name);

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) reject_null(name);
  return pointer;
}

template <class T>
std::span<T> given(T* first, std::size_t count, const char* name) {
  return {count > 0 ? given(first, name) : first, count};
}

/// Where a result goes. It is NULL until there is one.
template <class Handle>
Handle*& cleared(Handle** result, const char* name) {
  return *given(result, name) = nullptr;
}

/// Fails unless the argument `name` has the value that `reason` asks for.
void require_count(const char* name, std::size_t count, std::size_t expected,
                   std::string_view reason);

Tensors tensors_of(candor_tensor* const* first, std::size_t count, const char* name);

}  // namespace candor::detail::c
