#include "tests/store/history_trial.h"
#include "tests/store/sqlite/history_rig.h"

namespace holler::test {
namespace {

void run_trials(sqlite::HistoryLimits limits) {
  for (unsigned seed = 1; seed <= 24 && !testing::Test::HasFailure(); ++seed) {
    HistoryRig rig(limits);
    Trial(seed, rig, limits.rows_per_read < sqlite::HistoryLimits().rows_per_read).run();
  }
}

TEST(HistoryModel, AgreesWithTheUsualLimits) { run_trials({}); }
TEST(HistoryModel, AgreesWhenReadersPlanLittle) { run_trials({.plan_size = 2, .near_end = 0}); }
TEST(HistoryModel, AgreesWhenEveryJobTakesManyCalls) {
  run_trials({.rows_per_read = 3, .rows_per_tidy = 2, .plan_size = 3, .near_end = 5});
}

}  // namespace
}  // namespace holler::test
