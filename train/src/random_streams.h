#pragma once

#include <optional>
#include <vector>

#include "feed.h"
#include "random/stream.h"

namespace candor::detail {

/// The streams of the data and of the layers, in a fixed order.
std::vector<SeedSequence*> random_streams(const Model& model, const FitData& data);

/// Whatever is drawn while one exists, a run then goes on as if it had not been.
class BorrowedRandomness {
 public:
  BorrowedRandomness(const Model& model, const FitData& data);
  BorrowedRandomness(const BorrowedRandomness&) = delete;
  BorrowedRandomness& operator=(const BorrowedRandomness&) = delete;
  ~BorrowedRandomness();

 private:
  std::vector<std::pair<SeedSequence*, std::optional<RandomKey>>> positions_;
  std::optional<RandomScope> own_draws_;  ///< Unless weights may be drawn, which are kept.
};

}  // namespace candor::detail
