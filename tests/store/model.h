#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "broker/store/store.h"
#include "tests/store/fixture.h"

namespace holler::store {

// Makes the same random changes to a Store and to a plain list, and expects the same answers.
class ModelDriver {
 public:
  explicit ModelDriver(unsigned seed) : random_(seed) {}

  // Makes a few changes, and commits none.
  void change(Store& store);
  void commit(Store& store);
  // The store has been rolled back, or reopened, which ends its holds too.
  void undo(bool reopened);
  // The store has been reopened after a crash. A commit that was under way may have got through.
  void recover(Store& store);
  void expect_same(Store& store) { EXPECT_EQ(describe(store), describe(state_)); }

 private:
  struct Entry {
    QueueId queue = 0;
    std::string payload;
    std::string key;
    std::uint8_t priority = 0;
    Time joined;
    Time due;
    std::uint32_t attempts = 0;
    std::string reason;
    std::string error;
    LastingId lasting_id = 0;  // 0 until the store has shown it.
    JobId held_as = 0;         // 0 if it is not held.
    bool marked = false;
  };
  struct State {
    std::vector<QueueId> queues;
    std::vector<Entry> jobs;  // In the order of joining.
    Strings history;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  QueueId any_queue() { return state_.queues[below(state_.queues.size())]; }
  Duration any_delay() { return Duration(below(3) == 0 ? below(50) : 0); }
  std::string new_payload();

  void append(JobStore& jobs);
  void claim(JobStore& jobs);
  void list_and_claim_one(JobStore& jobs);
  void settle(JobStore& jobs);
  void expire(JobStore& jobs);
  void purge_or_move(JobStore& jobs);
  void replace_queue(JobStore& jobs);
  void keep(HistoryStore& history);

  // Removes the first `most` jobs that `chosen` accepts, and returns them.
  std::vector<Entry> take(std::size_t most, const std::function<bool(const Entry&)>& chosen);
  void join(const Entry& from, QueueId to, const std::string& reason);
  // Indexes into state.jobs, in the order of claiming.
  static std::vector<std::size_t> claimable(const State& state, QueueId queue, Time now);
  // The same for the jobs in one state, in the order of listing.
  std::vector<std::size_t> in_state(QueueId queue, JobState state) const;
  static std::string describe(const Entry& entry);
  static void expect_lasting_id(Entry& entry, const Job& job);
  static void end_holds(State& state);
  Strings describe(const State& state) const;
  Strings describe(Store& store) const;

  std::mt19937 random_;
  Time now_ = kStart;
  int serial_ = 0;
  State state_;
  State committed_;
  bool committing_ = false;
  JobStore::Mark mark_ = 0;
  bool has_mark_ = false;
  // History from before this driver is no part of the model.
  std::uint64_t first_seq_ = 0;
};

}  // namespace holler::store
