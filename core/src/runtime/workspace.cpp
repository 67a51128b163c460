#include "runtime/workspace.h"

#include "base/platform.h"

namespace candor::detail {
namespace {

void free_workspace(void* address) {
  // What it frees may be the user's, and compute in turn.
  thread_state.workspace = nullptr;
  thread_state.step = nullptr;
  thread_state.roll_back = nullptr;
  delete static_cast<Workspace*>(address);
}

}  // namespace

Workspace& workspace() {
  if (thread_state.workspace == nullptr) {
    thread_state.workspace = new Workspace;
    platform::at_thread_exit(free_workspace, thread_state.workspace);
  }
  return *thread_state.workspace;
}

}  // namespace candor::detail
