// holler queue, keep and backup, and the flags of other commands that use them.

#include <filesystem>
#include <fstream>

#include "tests/cli/fixture.h"
#include "tests/support/seqs.h"

namespace holler::test {
namespace {

namespace fs = std::filesystem;
using testing::StartsWith;
using Storage = CommandTest;

TEST_F(Storage, AQueueIsManagedFromStartToEnd) {
  succeed({"queue", "create", "q", "t.*", "--attempts", "1", "--backoff", "0s", "--ttl", "90m"});
  succeed({"queue", "create", "q"});
  succeed({"pub", "t.a", "late", "--delay", "1h"});
  succeed({"pub", "t.a", "--key", "k"}, "first\nsecond\n");
  for (int i = 0; i < 2; ++i) succeed({"pub", "q", "urgent", "--priority", "9", "--id", "x"});
  EXPECT_THAT(succeed({"queue", "list"}),
              StartsWith("q waiting=3 delayed=1 held=0 consumers=0 pattern=t.* pattern=q "
                         "attempts=1 backoff=0ms deadline=30m ttl=90m\nq.dead waiting=0"));
  EXPECT_THAT(succeed({"queue", "list", "--json"}),
              StartsWith(R"({"name":"q","waiting":3,"delayed":1,"held":0,"consumers":0,)"));
  EXPECT_EQ(succeed({"queue", "peek", "q", "-n", "2"}), "q urgent\nt.a first\n");
  EXPECT_EQ(succeed({"queue", "peek", "q", "-n", "1", "--json"}),
            "{\"topic\":\"q\",\"attempts\":0,\"payload\":\"urgent\"}\n");

  EXPECT_EQ(run({"work", "q", "-n", "1", "--", "false"}).status, 0);
  EXPECT_EQ(succeed({"queue", "peek", "q.dead"}), "[attempts] q urgent\n");
  EXPECT_EQ(succeed({"queue", "peek", "q.dead", "--lines"}), "urgent\n");
  EXPECT_EQ(succeed({"queue", "redrive", "q"}), "moved 1\n");
  EXPECT_EQ(succeed({"queue", "purge", "q"}), "deleted 4\n");
  succeed({"queue", "unbind", "q", "t.*"});
  expect_failure(run({"pub", "t.a", "x", "--delay", "1s"}), 1, "no-queue");
  expect_failure(run({"queue", "create", "q", "--attempts", "2"}), 1, "conflict");
  succeed({"queue", "drop", "q"});
  expect_failure(run({"queue", "peek", "q"}), 1, "`holler queue list`");
}

TEST_F(Storage, PubFailsIfAQueuesOptionFindsNoQueueAndCanTellTheOutcome) {
  succeed({"queue", "create", "q"});
  succeed({"keep", "add", "kept"});
  for (const char* option :
       {"--key=k", "--priority=0", "--delay=0s", "--id=1", "--require-queue"}) {
    expect_failure(run({"pub", "typo", "x", option}), 1, "no-queue");
  }
  expect_failure(run({"pub", "typo", "--key=k"}, "a\nb\n"), 1, "refused (no-queue): lines 1-2");
  EXPECT_EQ(succeed({"pub", "typo", "x", "--outcome"}), "queues=0\n");
  EXPECT_EQ(succeed({"pub", "q", "x", "--outcome", "--id=1"}), "queues=1\n");
  EXPECT_EQ(succeed({"pub", "q", "x", "--outcome", "--id=1"}), "duplicate\n");
  EXPECT_THAT(succeed({"pub", "kept", "x", "--outcome", "--id=1"}), StartsWith("queues=0 seq="));
}

TEST_F(Storage, PubNamesTheLinesThatWereRefused) {
  succeed({"queue", "create", "q", "--max", "3"});
  const Outcome outcome = run({"pub", "q"}, "a\n\nc\nd\ne\n");
  expect_failure(outcome, 1, "refused (queue-full): lines 4-5\n");
  EXPECT_THAT(outcome.errors, HasSubstr("any other line up to 5 was accepted"));
  EXPECT_EQ(succeed({"queue", "peek", "q", "--lines"}), "a\n\nc\n");
  auto endless = shell("$HOLLER pub q < <(yes)");
  expect_failure(finish(endless), 1, "refused (queue-full): lines 1-");
}

TEST_F(Storage, MistakesAreNamed) {
  const std::pair<Lines, std::string> mistakes[] = {
      {{"queue"}, "name a command; see `holler queue --help`"},
      {{"pub", "t", "--id", "x"}, "--id names one message"},
      {{"pub", "t", "x", "--key", ""}, "cannot be empty"},
      {{"pub", "t", "x", "--priority", "10"}, "from 0 to 9"},
      {{"pub", "t", "x", "--delay", "5"}, "and a unit"},
      {{"sub", "--last", "1", "--after", "1"}, "excludes"},
      {{"work", "q"}, "COMMAND is required"},
      {{"work", "q", "cat"}, "put -- right before"},
      {{"work", "q", "sh", "--", "x"}, "put -- right before"},
      {{"backup", "."}, "is no plain file"},
  };
  for (const auto& [arguments, text] : mistakes) expect_failure(run(arguments), 2, text);
}

TEST_F(Storage, SubStartsInHistoryAndResumesAfterARestart) {
  const Seqs seqs(broker);
  succeed({"keep", "add", "h.*", "--count", "3", "--age", "2d"});
  EXPECT_EQ(succeed({"keep", "list"}), "h.* count=3 age=2d\n");
  EXPECT_EQ(succeed({"keep", "list", "--json"}),
            "{\"pattern\":\"h.*\",\"count\":3,\"age_ms\":172800000}\n");
  succeed({"pub", "h.a"}, "1\n2\n3\n4\n5\n");
  EXPECT_EQ(run({"sub", "h.*", "--last", "1", "-n", "1", "--json"}).output,
            "{\"topic\":\"h.a\",\"seq\":" + seqs.text(5) + ",\"payload\":\"5\"}\n");

  for (const std::string& seq : {seqs.text(1), seqs.text(6)}) {
    expect_failure(run({"sub", "h.*", "--after", seq}), 1, "--after 0");
  }

  const auto sub = listen({"sub", "h.*", "--after", seqs.text(2), "-n", "4", "--lines"});
  sub->wait_for_output("5\n");
  sub->signal(SIGSTOP);
  broker.stop(SIGKILL);
  broker.restart();
  succeed({"pub", "h.a", "6"});
  sub->signal(SIGCONT);
  EXPECT_EQ(finish(*sub).output, "3\n4\n5\n6\n");
  succeed({"keep", "forget", "h.*"});
  expect_failure(run({"sub", "h.*", "--last", "1"}), 1, "not-kept");
}

TEST_F(Storage, ReplyTakesARequestThatWaitedInAQueue) {
  succeed({"queue", "create", "quote", "--memory"});
  const auto request = start({"request", "quote", "now?", "--timeout", "30s"});
  ASSERT_TRUE(wait_until([&] { return !succeed({"queue", "peek", "quote"}).empty(); }));
  succeed({"pub", "quote", "stays"});
  EXPECT_EQ(run({"reply", "--queue", "quote", "42", "-n", "1"}).output, "quote now?\n");
  EXPECT_EQ(finish(*request).output, "42\n");
  EXPECT_EQ(succeed({"queue", "peek", "quote", "--json"}),
            "{\"topic\":\"quote\",\"attempts\":0,\"payload\":\"stays\"}\n");
}

class Backup : public CommandTest {
 protected:
  Backup() {
    for (int i = 0; i < 300; ++i) jobs += std::to_string(i) + std::string(10'000, 'x') + '\n';
    succeed({"queue", "create", "q"});
    succeed({"pub", "q"}, jobs);
  }
  auto files() const { return std::distance(fs::directory_iterator(directory.path()), {}); }

  ScratchDirectory directory;
  fs::path file = directory.path() / "holler.db";
  std::string jobs;
};

TEST_F(Backup, IsPrivateAndRestoresQueuesAndHistory) {
  succeed({"keep", "add", "h"});
  succeed({"pub", "h", "kept"});
  EXPECT_EQ(run({"backup", file}).status, 0);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(files(), 1);
  broker.stop();

  const Broker restored({"--data", directory.path()});
  const std::string there = "--url=127.0.0.1:" + std::to_string(restored.frame_port());
  EXPECT_EQ(run({there, "sub", "h", "--after", "0", "-n", "1"}).output, "h kept\n");
  EXPECT_THAT(succeed({there, "queue", "list"}), StartsWith("q waiting=300 "));
  const std::string first = run({there, "work", "q", "-n", "3", "--", "awk", "1"}).output;
  EXPECT_TRUE(first == jobs.substr(0, 3 * 10'002));
}

TEST_F(Backup, AReaderThatWasAheadOfItHearsOfTheGapAndOfAllThatIsNew) {
  const ScratchDirectory data;
  Broker own({"--data", data.path()});
  const std::string there = "--url=127.0.0.1:" + std::to_string(own.frame_port());
  succeed({there, "keep", "add", "h"});
  succeed({there, "pub", "h", "saved"});
  EXPECT_EQ(run({there, "backup", file}).status, 0);
  succeed({there, "pub", "h", "lost"});
  const auto sub = listen({there, "sub", "h", "--after", "0", "-n", "4", "--lines"});
  sub->wait_for_output("lost\n");
  sub->signal(SIGSTOP);
  own.stop();
  fs::copy_file(file, data.path() / "holler.db", fs::copy_options::overwrite_existing);
  own.restart();
  succeed({there, "pub", "h"}, "new\nnewer\n");
  sub->signal(SIGCONT);
  const Outcome outcome = finish(*sub);
  EXPECT_EQ(outcome.output, "saved\nlost\nnew\nnewer\n");
  EXPECT_THAT(outcome.errors, HasSubstr("gap: "));
}

TEST_F(Backup, AFailureLeavesTheOlderFileAndNoOther) {
  std::ofstream(file) << "older";
  Process limited = shell("ulimit -f 1000; $HOLLER backup " + file.string());
  expect_failure(finish(limited), 1, "cannot write " + file.string());
  EXPECT_EQ(fs::file_size(file), 5U);
  EXPECT_EQ(files(), 1);
  expect_failure(run({"backup", directory.path() / "missing/file"}), 1, "No such file");
}

}  // namespace
}  // namespace holler::test
