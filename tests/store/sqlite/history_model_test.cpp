#include "tests/store/history_trial.h"
#include "tests/store/sqlite/history_rig.h"

namespace holler::test {
namespace {

void run_trials(sqlite::HistoryPace pace) {
  for (unsigned seed = 1; seed <= 24 && !testing::Test::HasFailure(); ++seed) {
    HistoryRig rig(pace);
    Trial(seed, rig, pace.effort < sqlite::HistoryPace().effort).run();
  }
}

TEST(HistoryModel, AgreesAtTheUsualPace) { run_trials({}); }
TEST(HistoryModel, AgreesWhenReadersPlanLittle) { run_trials({.window = 2, .near = 0}); }
TEST(HistoryModel, AgreesWhenEveryJobTakesManyCalls) {
  run_trials({.effort = 3, .cleaning = 2, .window = 3, .near = 5});
}

}  // namespace
}  // namespace holler::test
