#include "client/src/jobs/job_renewer.h"

#include "proto/codec.h"
#include "proto/splitter.h"
#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Stage = detail::Lease::Stage;

// Each job has a deadline of a minute, and the tests give the time.
class JobRenewerTest : public testing::Test {
 protected:
  std::shared_ptr<detail::Lease> add(std::uint64_t id, Stage stage, std::uint64_t connection = 1) {
    auto lease = std::make_shared<detail::Lease>(1min, load);
    lease->set_stage(stage);
    renewer.add({.id = id, .connection = connection, .lease = lease});
    return lease;
  }
  std::vector<std::uint64_t> touched_after(Duration time) {
    std::string bytes;
    has_lost_job = renewer.take_frames(1, now += time, bytes);
    last.Clear();
    if (std::string_view rest = bytes; !rest.empty()) {
      EXPECT_TRUE(wire::parse(wire::Splitter().next(rest, bytes.size()).body, last));
    }
    return {last.settle().jobs().begin(), last.settle().jobs().end()};
  }

  detail::Deadline now = detail::Clock::now();
  std::shared_ptr<detail::ConsumerLoad> load = std::make_shared<detail::ConsumerLoad>();
  detail::JobRenewer renewer;
  v1::ClientFrame last;
  bool has_lost_job = false;
};

TEST_F(JobRenewerTest, TouchesJobsThatWaitOrRunInAPoolForAsLongAsThatTakes) {
  add(1, Stage::kRunningRenewed);
  add(2, Stage::kWaiting);
  const auto own = add(3, Stage::kRunning);
  add(4, Stage::kSettled);
  add(5, Stage::kWaiting, /*connection=*/2);
  EXPECT_THAT(touched_after(0s), IsEmpty());
  for (int round = 0; round < 10; ++round) EXPECT_THAT(touched_after(30s), ElementsAre(1, 2));
  EXPECT_TRUE(own->is_lost(now));
}

TEST_F(JobRenewerTest, GivesUpTheWaitingJobsOfAConsumerThatIsStuck) {
  add(1, Stage::kRunning);
  const auto waiting = add(2, Stage::kWaiting);
  EXPECT_THAT(touched_after(40s), ElementsAre(2));
  EXPECT_THAT(touched_after(40s), IsEmpty());
  EXPECT_TRUE(has_lost_job);
  EXPECT_TRUE(waiting->is_lost(now));
  EXPECT_EQ(renewer.next_due(), detail::Deadline::max());
}

TEST_F(JobRenewerTest, OnlyARefusalAsNoJobLosesAJob) {
  const auto kept = add(1, Stage::kWaiting);
  const auto lost = add(2, Stage::kWaiting);
  touched_after(30s);
  v1::Result result;
  result.set_id(last.settle().id());
  for (const char* code : {"storage", "no-job"}) {
    v1::Refusal& refusal = *result.add_refusals();
    refusal.set_first(static_cast<std::uint32_t>(result.refusals_size() - 1));
    refusal.set_count(1);
    refusal.mutable_error()->set_code(code);
  }
  EXPECT_TRUE(renewer.on_result(result));
  EXPECT_FALSE(kept->is_lost(now));
  EXPECT_TRUE(lost->is_lost(now));
}

}  // namespace
}  // namespace holler::test
