#include "rendezvous.h"

#include <algorithm>

#include "allocation_failure.h"
#include "base/report.h"
#include "disagreement.h"
#include "failure.h"
#include "runtime/replica.h"
#include "shared_state.h"

namespace candor::detail {
namespace {

void check_seeds(std::vector<std::uint64_t> seeds, Location where) {
  std::ranges::sort(seeds);
  const auto repeated = std::ranges::adjacent_find(seeds);
  if (repeated == seeds.end()) return;
  warn({.code = "replica-seed",
        .message = fmt::format("several replicas call set_seed({}) inside the step, so they all "
                               "draw the same numbers",
                               *repeated),
        .fix = fmt::format("seed once before training, which gives each example its own draws; or "
                           "write set_seed({} + ctx.replica_id())",
                           *repeated),
        .where = where});
}

}  // namespace

Rendezvous::Rendezvous(Mirror& mirror, Workers* workers)
    : mirror_(mirror),
      workers_(workers),
      seats_(mirror.size().local_replicas),
      barrier_(mirror.size().local_replicas) {}

void Rendezvous::reset(std::int64_t step) {
  step_ = step;
  std::ranges::fill(seats_, Seat());
  failing_ = false;
  verdict_.clear();
  foreign_cause_ = nullptr;
}

void Rendezvous::note_failure(int replica) {
  if (seats_[replica].failure == nullptr) seats_[replica].failure = std::current_exception();
  const Replica* own = thread_state.replica;
  seats_[replica].had_no_rows = own != nullptr && own->shard && own->shard->rows == 0;
  failing_ = true;
}

std::string Rendezvous::name_of(int replica) const {
  return fmt::format("replica {}", mirror_.size().first_id + replica);
}

void Rendezvous::confer(int replica, Statement statement,
                        const std::function<void()>& on_agreement) {
  seats_[replica].statement = std::move(statement);
  barrier_.arrive([&] {
    const auto attempt = [this](void (Rendezvous::*part)()) {
      try {
        (this->*part)();
      } catch (const Error& error) {
        if (verdict_.empty()) verdict_ = error.diagnostics();
      } catch (...) {  // From the user's warning sink.
        note_failure(0);
        take_failure(0);
      }
    };
    attempt(&Rendezvous::judge_here);
    if (workers_ != nullptr) attempt(&Rendezvous::consult_workers);
    if (has_failed()) failing_ = true;
    if (!has_failed() && on_agreement) on_agreement();
  });
}

void Rendezvous::take_failure(int replica) {
  const std::string place =
      fmt::format("{} of {}, in step {}", name_of(replica), mirror_.size().replicas, step_);
  try {
    std::rethrow_exception(seats_[replica].failure);
  } catch (const Error& error) {
    verdict_ = error.diagnostics();
    // What the workers have found together is no one replica's.
    if (workers_ != nullptr && workers_->failed_together()) return;
    for (Diagnostic& diagnostic : verdict_) {
      diagnostic.facts.push_back("raised on " + place);
      if (!seats_[replica].had_no_rows) continue;
      diagnostic.facts.emplace_back(
          "the batch is so small that this replica has no rows: a mean over them is NaN, and a -1 "
          "in a reshape can only be guessed");
    }
  } catch (const std::bad_alloc&) {
    verdict_ = {allocation_failure()};
    verdict_.front().facts.push_back("raised on " + place);
    verdict_.front().where = thread_state.site.where;
  } catch (...) {
    foreign_cause_ = std::current_exception();
    verdict_ = {
        {.code = "replica-failed",
         .message = fmt::format("{}, threw: {}", place, text_of_exception(foreign_cause_)),
         .facts = {"every replica is as it was before this step"},
         .fix = "std::rethrow_if_nested gives the exception itself, in the process that threw it",
         .where = thread_state.site.where}};
  }
}

void Rendezvous::judge_here() {
  for (int replica = 0; replica < std::ssize(seats_); ++replica) {
    if (seats_[replica].failure == nullptr) continue;
    take_failure(replica);
    return;
  }
  std::vector<std::uint64_t> seeds;
  const Side first{name_of(0), seats_.front().statement.claims};
  for (int replica = 0; replica < std::ssize(seats_); ++replica) {
    const Statement& own = seats_[replica].statement;
    if (auto finding = find_disagreement(first, {name_of(replica), own.claims})) {
      finding->facts.push_back(fmt::format("this is step {}, and it has changed nothing", step_));
      fail(std::move(*finding));
    }
    if (own.seed) seeds.push_back(*own.seed);
    if (own.seed) check_seeds(seeds, own.seeded_at);
  }
}

void Rendezvous::consult_workers() {
  if (has_failed()) {
    workers_->tell(verdict_);
    return;
  }
  Statement& own = seats_.front().statement;
  if (own.claims.empty()) return;
  own.claims.push_back(claim_of_totals(mirror_));
  std::vector<std::uint64_t> seeds;
  for (const Workers::Notes& notes :
       workers_->agree(own.claims, {own.seed ? 1U : 0U, own.seed.value_or(0)})) {
    if (notes[0] != 0) seeds.push_back(notes[1]);
  }
  check_seeds(std::move(seeds), own.seeded_at);
}

void Rendezvous::throw_if_failed() const {
  if (!has_failed()) return;
  if (foreign_cause_ == nullptr) throw Error(verdict_);
  try {
    std::rethrow_exception(foreign_cause_);
  } catch (...) {
    std::throw_with_nested(Error(verdict_));
  }
}

}  // namespace candor::detail
