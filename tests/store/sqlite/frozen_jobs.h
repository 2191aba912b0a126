#pragma once

#include "tests/store/fixture.h"

// The jobs that all the frozen stores, format_N.sql, have in common.
namespace holler::store {

inline auto is_job(const char* payload, std::uint32_t attempts, const char* reason = "") {
  using testing::Field;
  return testing::AllOf(
      Field(&Job::message, OwnedMessage{"orders.new", payload, "trace=1", "replies"}),
      Field(&Job::attempts, attempts), Field(&Job::reason, reason), Field(&Job::joined, kStart),
      Field(&Job::last_error, ""));
}

class FrozenJobsFixture : public StoreFixture {
 protected:
  // Claims those of `queue`, which must be "work", and then its dead letter.
  void expect_frozen_jobs() {
    using namespace std::chrono_literals;
    using testing::ElementsAre;
    const std::vector<Job> held = claim();
    EXPECT_THAT(held, ElementsAre(is_job("urgent", 1), is_job("held", 2), is_job("waiting 1", 1),
                                  is_job("waiting 2", 1), is_job("first of key", 1)));
    settle(held);
    add("new");
    now += 10s;
    EXPECT_THAT(payloads(claim()), ElementsAre("retried", "second of key", "new"));
    now += 50s;
    EXPECT_THAT(claim(), ElementsAre(is_job("delayed", 1)));
    queue = 1;
    EXPECT_THAT(claim(), ElementsAre(is_job("dead", 1, "attempts")));
  }
};

}  // namespace holler::store
