// holler work.

#include <fstream>

#include "tests/cli/fixture.h"

namespace holler::test {
namespace {

class Work : public CommandTest {
 protected:
  Work() { succeed({"queue", "create", "q", "t.*", "--backoff", "0s"}); }

  std::string waiting() const { return succeed({"queue", "peek", "q", "--json"}); }
  static std::string untried(const std::string& payload) {
    return R"({"topic":"t.a","attempts":0,"payload":")" + payload + "\"}\n";
  }

  // A worker on "a" and "b", in the middle of the first. The job ends with `ending` on release().
  std::unique_ptr<Process> start_busy(const std::string& ending) const {
    succeed({"pub", "t.a"}, "a\nb\n");
    const std::string script =
        "trap 'echo ended; exit 1' TERM; echo started; until [ -e $0 ]; do sleep 0.01; done; " +
        ending;
    auto worker = start({"work", "q", "--", "sh", "-c", script, flag});
    worker->wait_for_output("started");
    return worker;
  }
  void release() const { std::ofstream{flag}.close(); }

  ScratchDirectory directory;
  std::string flag = directory.path() / "go";
};

TEST_F(Work, TheCommandGetsTheJobAndItsStatusSettlesIt) {
  succeed({"pub", "t.a", "$(hi)", "-H", "x-Unit=EUR", "-H", "PATH=/none"});
  const Outcome outcome =
      run({"work", "q", "-n", "2", "--", "sh", "-c",
           R"sh([ "$1" ] && echo "$(cat) $HOLLER_QUEUE $HOLLER_TOPIC $HOLLER_HEADER_X_UNIT $*"
                [ $HOLLER_ATTEMPT = 2 ])sh",
           "--", "--help", "pub", "[a,b]"});
  EXPECT_EQ(outcome.status, 0);
  const std::string line = "$(hi) q t.a EUR --help pub [a,b]\n";
  EXPECT_EQ(outcome.output, line + line);
  EXPECT_THAT(outcome.errors, HasSubstr("sh exited with 1 on attempt 1"));
  EXPECT_EQ(waiting(), "");
}

TEST_F(Work, ALargePayloadArrivesWholeOrMayBeIgnored) {
  const std::string large(kMaxPayload, '\0');
  for (int i = 0; i < 2; ++i) succeed({"pub", "t.a", "--file", "-"}, large);
  EXPECT_TRUE(run({"work", "q", "-n", "1", "--", "cat"}).output == large);
  EXPECT_EQ(run({"work", "q", "-n", "1", "--", "true"}).status, 0);
  EXPECT_EQ(waiting(), "");
}

TEST_F(Work, ACommandThatCannotStartCostsNoAttempt) {
  succeed({"pub", "t.a", "a"});
  expect_failure(run({"work", "q", "--", flag}), 1, "cannot run " + flag);
  EXPECT_EQ(waiting(), untried("a"));
}

TEST_F(Work, CtrlCLetsTheJobFinishAndStartsNoOther) {
  const auto worker = start_busy("cat");
  ::kill(-worker->pid(), SIGINT);  // To the whole group, as from a terminal.
  release();
  EXPECT_EQ(worker->wait(), 0);
  EXPECT_EQ(worker->output(), "started\na");
  EXPECT_EQ(waiting(), untried("b"));
}

TEST_F(Work, AJobThatFailsWhileStoppingCostsNoAttempt) {
  const auto worker = start_busy("exit 1");
  worker->signal(SIGTERM);
  release();
  EXPECT_EQ(worker->wait(), 0);
  EXPECT_EQ(waiting(), untried("a") + untried("b"));
}

TEST_F(Work, ASecondSignalEndsTheCommandToo) {
  const auto worker = start_busy("true");
  ASSERT_TRUE(wait_until([&] {
    worker->signal(SIGTERM);
    return !worker->running();
  }));
  EXPECT_EQ(worker->wait(), 128 + SIGTERM);
  EXPECT_THAT(worker->output(), HasSubstr("ended"));
}

TEST_F(Work, TheDeadlineAppliesAndADroppedQueueEndsIt) {
  succeed({"queue", "drop", "q"});
  succeed({"queue", "create", "q", "t.*", "--deadline", "50ms", "--attempts", "1"});
  const auto worker = start_busy("true");
  ASSERT_TRUE(wait_until([&] { return !succeed({"queue", "peek", "q.dead"}).empty(); }));
  release();
  worker->wait_for_errors("may run again (no-job");
  succeed({"queue", "drop", "q"});
  EXPECT_EQ(worker->wait(), 1);
  EXPECT_THAT(worker->errors(), HasSubstr("the queue q was dropped"));
}

}  // namespace
}  // namespace holler::test
