#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "candor/model.h"

namespace candor::detail {

enum class WeightAccess { reads, writes };

/// The calls that are in progress on one model.
struct ModelCalls {
  struct Call {
    const char* name;
    Location where;
    WeightAccess access;
    std::thread::id thread;
    int pauses = 0;
  };

  std::mutex mutex;
  std::condition_variable call_ended;
  std::list<Call> calls;
};

/// A reader's or a writer's lock on a model's weights. It fails where a mutex would wait, since a
/// fit may last for days. A thread's own calls, such as its callbacks', never conflict.
class ModelLock {
 public:
  ModelLock(const Model& model, const char* call, WeightAccess access);
  ModelLock(const ModelLock&) = delete;
  ModelLock& operator=(const ModelLock&) = delete;
  ~ModelLock();

 private:
  std::shared_ptr<ModelCalls> all_;
  std::list<ModelCalls::Call>::iterator own_;
};

/// Lets other threads read a model while fit's callbacks run, as one of those may hand it to
/// another thread. It ends when their calls have.
class ModelPause {
 public:
  explicit ModelPause(const Model& model);
  ModelPause(const ModelPause&) = delete;
  ModelPause& operator=(const ModelPause&) = delete;
  ~ModelPause();

 private:
  void add_pauses(int count);

  std::shared_ptr<ModelCalls> all_;
};

}  // namespace candor::detail
