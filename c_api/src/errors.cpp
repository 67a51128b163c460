#include <new>

#include "boundary.h"

namespace candor::detail::c {
namespace {

/// Made beforehand, as there may be no memory for it when it is needed.
candor_error* const out_of_memory =
    new candor_error{Error({.code = "out-of-memory",
                            .message = "memory ran out",
                            .fix = "use a smaller batch, or less data at a time"})};

Error as_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory->error;
  } catch (const std::exception& error) {
    return Error({.code = "system-failure",
                  .message = error.what(),
                  .fix = "look for a limit of the system's that was reached, as on threads"});
  } catch (...) {
    return Error({.code = "system-failure",
                  .message = "an exception of an unknown type was thrown",
                  .fix = "let none out of your handlers"});
  }
}

const Diagnostic& first_of(const candor_error& error) { return error.error.diagnostics().front(); }

}  // namespace

candor_error* current_error() noexcept {
  try {
    return new candor_error{as_error()};
  } catch (...) {
    return out_of_memory;
  }
}

void reject_null(const char* name) {
  fail({.code = "invalid-argument",
        .message = fmt::format("the argument '{}' is NULL, or has a NULL in it", name),
        .fix = "if an earlier call was to make it, look at the error that that one returned"});
}

void require_count(const char* name, std::size_t count, std::size_t expected,
                   std::string_view reason) {
  if (count == expected) return;
  fail({.code = "element-count",
        .message = fmt::format("'{}' is {}, but {} {}", name, count, reason, expected),
        .fix = fmt::format("pass an array of that size, and {} as '{}'", expected, name)});
}

}  // namespace candor::detail::c

using namespace candor::detail::c;

const char* candor_error_code(const candor_error* error) {
  return error != nullptr ? first_of(*error).code.c_str() : "";
}

const char* candor_error_message(const candor_error* error) {
  return error != nullptr ? first_of(*error).message.c_str() : "";
}

const char* candor_error_fix(const candor_error* error) {
  return error != nullptr ? first_of(*error).fix.c_str() : "";
}

const char* candor_error_text(const candor_error* error) {
  return error != nullptr ? error->error.what() : "";
}

void candor_error_free(candor_error* error) {
  if (error != out_of_memory) delete error;
}
