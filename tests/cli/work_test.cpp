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
    // The shell reports a killed `sleep` on standard error, whose reader may have gone by then.
    const std::string script =
        "trap '' PIPE; trap 'echo ended; exit 1' TERM; echo started; until [ -e $0 ]; do sleep "
        "0.01; done; " +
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

TEST_F(Work, AJobOutlastsItsDeadlineAndADroppedQueueEndsTheWorker) {
  succeed({"queue", "set", "q", "--deadline", "1s", "--attempts", "1"});
  const auto worker = start_busy("cat");
  ASSERT_TRUE(wait_until([&] {
    return succeed({"queue", "jobs", "q", "--state", "held"}).find(" age=2s ") != std::string::npos;
  }));
  release();
  worker->wait_for_output("started\nastarted\nb");
  EXPECT_EQ(succeed({"queue", "jobs", "q", "--state", "dead"}), "");
  succeed({"queue", "drop", "q"});
  EXPECT_EQ(worker->wait(), 1);
  EXPECT_THAT(worker->errors(), HasSubstr("the queue q was dropped"));
}

TEST_F(Work, RunsSeveralAtOnceUntilNoneIsLeftToRetry) {
  succeed({"pub", "t.a"}, "a\nb\nc\n");
  // Each waits until all three have started, and then fails once.
  const Outcome outcome =
      run({"work", "q", "--concurrency", "3", "--until-empty", "--", "sh", "-c",
           R"sh(touch $0/$HOLLER_JOB_ID; until [ $(ls $0 | wc -l) = 3 ]; do sleep 0.01; done
            [ $HOLLER_ATTEMPT = 2 ] && cat)sh",
           directory.path()});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, testing::UnorderedElementsAre('a', 'b', 'c'));
}

TEST_F(Work, TheEndOfStandardErrorIsTheReasonAndOneJobCanBeRetried) {
  succeed({"queue", "set", "q", "--attempts", "1"});
  succeed({"pub", "t.a", "soup"});
  const Outcome outcome = run(
      {"work", "q", "--until-empty", "--", "sh", "-c", "seq 30000 >&2; echo no oven >&2; exit 3"});
  EXPECT_THAT(outcome.errors, HasSubstr("\n1\n2\n"));
  const std::string row = succeed({"queue", "jobs", "q", "--state", "dead"});
  EXPECT_THAT(row,
              testing::ContainsRegex(R"(error="sh exited with 3: .*30000\\nno oven" t.a soup)"));
  const std::string id = row.substr(0, row.find(' '));
  EXPECT_THAT(succeed({"job", "show", "q", id}), HasSubstr("\n            no oven\n"));
  succeed({"job", "retry", "q", id});
  EXPECT_THAT(succeed({"job", "show", "q", id, "--json"}), HasSubstr(R"("state":"ready")"));
  succeed({"job", "delete", "q", id});
  expect_failure(run({"job", "show", "q", id}), 1, "no-job");
  expect_failure(run({"job", "show", "q", "soup"}), 2, "ID takes a whole number");
}

TEST_F(Work, ATimeoutEndsTheCommandWithAllThatItStarted) {
  succeed({"queue", "set", "q", "--attempts", "1"});
  succeed({"pub", "t.a", "a"});
  // The pipe stays open for as long as any of them lives.
  Process pipeline = shell(R"($HOLLER work q --timeout 200ms --until-empty -- \
                                sh -c '(trap "" TERM; sleep 1000) & wait' | cat)");
  EXPECT_EQ(pipeline.wait(), 0);
  EXPECT_THAT(succeed({"queue", "jobs", "q", "--state", "dead"}),
              HasSubstr("ran longer than --timeout"));
}

TEST_F(Work, AProcessThatIsLeftBehindMayStillWriteErrors) {
  succeed({"pub", "t.a", "a"});
  const auto worker = start(
      {"work", "q", "-n", "1", "--", "sh", "-c",
       "(until [ -e $0 ]; do sleep 0.01; done; echo late >&2; touch $0.2) >/dev/null &", flag});
  ASSERT_TRUE(wait_until([&] { return !worker->running(); }));
  release();
  EXPECT_TRUE(wait_until([&] { return std::filesystem::exists(flag + ".2"); }));
}

TEST_F(Work, AQueueIsPausedAndItsJobsListedInPart) {
  succeed({"queue", "pause", "q"});
  EXPECT_THAT(succeed({"queue", "list"}), HasSubstr(" paused\n"));
  succeed({"queue", "resume", "q"});
  EXPECT_THAT(succeed({"queue", "list"}), Not(HasSubstr("paused")));
  expect_failure(run({"queue", "set", "q"}), 2, "at least one");
  succeed({"pub", "t.a"}, std::string(1100, '\n'));
  EXPECT_EQ(std::ranges::count(succeed({"queue", "jobs", "q", "-n", "1100"}), '\n'), 1100);
  const Outcome part = run({"queue", "jobs", "q"});
  EXPECT_EQ(std::ranges::count(part.output, '\n'), 20);
  EXPECT_THAT(part.errors, HasSubstr("there are more"));
}

}  // namespace
}  // namespace holler::test
