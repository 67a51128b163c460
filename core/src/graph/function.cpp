#include "graph/function.h"

namespace candor::detail {

int arity(Function function) {
  if (function < Function::add) return 1;
  return function < Function::where ? 2 : 3;
}

}  // namespace candor::detail
