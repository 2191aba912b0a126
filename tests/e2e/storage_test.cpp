// The data directory: restarts, a full disk and damage.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>

#include "tests/e2e/traffic.h"
#include "tests/e2e/worker.h"
#include "tests/support/scratch_directory.h"
#include "tests/support/seqs.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kStoreFile = "holler.db";

std::string contents(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

void edit(const fs::path& file, const std::function<void(std::string&)>& change) {
  std::string bytes = contents(file);
  change(bytes);
  std::ofstream(file) << bytes;
}

std::uintmax_t size_of(const fs::path& directory) {
  std::uintmax_t size = 0;
  for (const auto& file : fs::directory_iterator(directory)) size += file.file_size();
  return size;
}

// What a broker that cannot use `data` says as it exits.
std::string refusal_of(const fs::path& data) {
  Process process(hollerd({"--port", "0", "--data", data}));
  EXPECT_EQ(process.wait(), 1);
  return process.errors();
}

// Publishes bulk messages to `t` until storage refuses one, and returns how many it took.
std::size_t fill(const Broker& broker) {
  Worker publisher(broker);
  std::size_t stored = 0;
  Lines answer;
  while ((answer = publisher.run("PUBLISH " + bulk_message("t", stored))) == Lines{"+OK"} &&
         stored < 2000) {
    ++stored;
  }
  EXPECT_EQ(answer, Lines{"-ERR storage"});
  return stored;
}

// Expects a full broker to go on with all else, and to hand out the `stored` jobs of queue `q`.
void drain_while_full(const Broker& broker, std::size_t stored) {
  auto listener = subscriber(broker, "live");
  Worker worker(broker, "PUBLISH live on");
  EXPECT_EQ(listener.read_line(), "MESSAGE live on");
  EXPECT_TRUE(wait_until([&] { return counter(listener, "storage_healthy") == 0; }));
  worker.must("CONSUME;prefetch=10 q");
  for (std::size_t i = 0; i < stored; ++i) {
    const Job job = worker.take();
    ASSERT_TRUE("t " + job.payload == bulk_message("t", i)) << i;
    worker.must("ACK " + job.id);
  }
  EXPECT_EQ(worker.counts("q"), kEmpty);
}

void expect_recovery(const Broker& broker) {
  Worker worker(broker);
  EXPECT_TRUE(wait_until([&] { return counter(worker.client(), "storage_healthy") == 1; }));
  worker.must("PUBLISH " + bulk_message("t", 0) + "\nCONSUME q");
  EXPECT_EQ(worker.finish(1).size(), 1);
}

TEST(Storage, TheDirectoryIsMadeOnFirstUseUnderTheStateDirectoryAndNamedInTheLog) {
  const ScratchDirectory home;
  const std::string state = home.path() / "state";
  for (const auto& [variable, data] : {std::pair<std::string, fs::path>(state, state + "/holler"),
                                       {"", home.path() / ".local/state/holler"}}) {
    const Broker broker(
        {}, {.environment = {
                 {"HOLLER_DATA", ""}, {"HOME", home.path()}, {"XDG_STATE_HOME", variable}}});
    Worker admin(broker, "QUEUE;memory m t\nPUBLISH t x");
    EXPECT_FALSE(fs::exists(data));
    admin.must("QUEUE q t");
    EXPECT_EQ(fs::status(data).permissions(), fs::perms::owner_all);
    broker.process().wait_for_errors(data.string());
  }
}

TEST(Storage, ADirectoryThatCannotBeMadeIsNamedAndTheRestWorks) {
  const Broker broker({"--data", "/dev/null/nowhere"});
  for (const auto* command : {"QUEUE q t", "KEEP t"}) {
    EXPECT_THAT(script(broker).ask(command),
                AllOf(StartsWith("-ERR storage"), HasSubstr("/dev/null/nowhere")));
  }
  Worker worker(broker, "QUEUE;memory q t\nPUBLISH t x\nCONSUME q");
  EXPECT_EQ(worker.finish(1), Lines{"x/1"});
}

TEST(Storage, ASecondBrokerOnTheDirectoryIsRefused) {
  const Broker first;
  const Broker early({"--data", first.data()});
  Worker worker(first, "QUEUE q t\nPUBLISH t x");
  EXPECT_THAT(refusal_of(first.data()),
              AllOf(HasSubstr(first.data()), HasSubstr("another broker")));
  EXPECT_THAT(script(early).ask("QUEUE q t"),
              AllOf(StartsWith("-ERR storage"), HasSubstr("another broker")));
  worker.must("CONSUME q");
  EXPECT_EQ(worker.finish(1), Lines{"x/1"});
}

TEST(Storage, ADirectoryThatCannotBeLookedAtStopsTheStart) {
  const Broker owner_of_a_path;
  const std::string loop = owner_of_a_path.data();
  std::filesystem::create_directory_symlink(loop, loop);
  EXPECT_THAT(refusal_of(loop), HasSubstr("symbolic links"));
}

TEST(Storage, AllButMemoryQueuesSurvivesAStopOrAKill) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    Broker broker;
    const Seqs seqs(broker);
    Lines listing;
    {
      Worker worker(broker,
                    "QUEUE;attempts=9;backoff=0s;max=99;ttl=1d q t\nQUEUE q u\nQUEUE q v\n"
                    "UNBIND q v\nQUEUE gone t\nDROP gone\nKEEP;count=1 u\n"
                    "PUBLISH t done\nPUBLISH t dead\nPUBLISH t tried\nCONSUME q");
      worker.finish(1);
      worker.must("NACK;dead " + worker.take().id);
      worker.must("CANCEL q\nNACK " + worker.take().id);
      worker.must(
          "PUBLISH;delay=1h t late\nPUBLISH;key=k;id=1 u k1\nPUBLISH;key=k;priority=9 u k2\n"
          "PUBLISH;priority=1 t urgent");
      listing = worker.run("QUEUES");
      worker.must("QUEUE;memory m w\nPUBLISH w lost");
    }
    broker.stop(signal);
    broker.restart();

    Worker worker(broker);
    EXPECT_EQ(worker.run("QUEUES"), listing);
    worker.must("PUBLISH;id=1 u repeat\nPUBLISH v unbound\nPUBLISH t new\nCONSUME;prefetch=9 q");
    EXPECT_EQ(worker.offered(), (Lines{"urgent/1", "tried/2", "k1/1", "new/1"}));
    EXPECT_EQ(worker.finish(5).back(), "k2/1");
    EXPECT_EQ(worker.counts("q"), "waiting=0 delayed=1 held=0");
    EXPECT_EQ(worker.counts("q.dead"), "waiting=1 delayed=0 held=0");
    worker.client().run("SUBSCRIBE;after=0 u");
    EXPECT_EQ(worker.client().read_line(), "MESSAGE;seq=" + seqs.text(2) + " u k2");
  }
}

TEST(Storage, ANewerOrDamagedStoreIsRefusedAndLeftUntouched) {
  constexpr std::size_t kFormatByte = 63;  // The last of user_version, in SQLite's file header.
  for (const auto& [cause, change] : std::map<std::string, std::function<void(std::string&)>>{
           {"newer", [](std::string& bytes) { bytes.at(kFormatByte) = 99; }},
           {"damaged", [](std::string& bytes) { bytes.replace(100, 3000, 3000, 'x'); }}}) {
    Broker broker;
    Worker(broker).must("QUEUE q t\nPUBLISH t x");
    broker.stop();
    const fs::path file = broker.data() / kStoreFile;
    edit(file, change);
    const std::string before = contents(file);
    EXPECT_THAT(refusal_of(broker.data()), AllOf(HasSubstr(cause), HasSubstr(file)));
    EXPECT_TRUE(contents(file) == before);
  }
}

TEST(Storage, AMessageWithAFlippedBitIsReportedAndSetAside) {
  Broker broker;
  const Seqs seqs(broker);
  Worker(broker).must("QUEUE q t\nKEEP t\nPUBLISH t before\nPUBLISH t VICTIM\nPUBLISH t after");
  broker.stop();
  edit(broker.data() / kStoreFile, [](std::string& bytes) {
    for (std::size_t at = 0; (at = bytes.find("VICTIM")) != std::string::npos;) bytes[at] ^= 1;
  });
  broker.restart();

  Worker worker(broker, "CONSUME q");
  EXPECT_EQ(worker.finish(2), (Lines{"before/1", "after/1"}));
  EXPECT_EQ(worker.counts("q"), kEmpty);
  broker.process().wait_for_errors("damaged");

  auto reader = script(broker);
  reader.run("SUBSCRIBE;after=0 t");
  EXPECT_EQ(reader.read_line(), "MESSAGE;seq=" + seqs.text(1) + " t before");
  EXPECT_THAT(reader.read_line(), StartsWith("NOTICE gap"));
  EXPECT_EQ(reader.read_line(), "MESSAGE;seq=" + seqs.text(3) + " t after");
  EXPECT_TRUE(wait_until([&] { return counter(reader, "damaged_messages") == 2; }));
}

TEST(Storage, AtMaxDiskPublishesAreRefusedUntilJobsAreDoneAndTheSpaceComesBack) {
  const Broker broker({"--max-disk", "4MiB"});
  Worker(broker).must("QUEUE q t");
  const std::size_t stored = fill(broker);
  EXPECT_THAT(size_of(broker.data()), AllOf(testing::Gt(3 * kMiB), testing::Le(4 * kMiB)));
  drain_while_full(broker, stored);
  expect_recovery(broker);
  EXPECT_TRUE(wait_until([&] { return size_of(broker.data()) < kMiB; }));
}

// A broker whose data is on a disk of 8 MiB, which only it has mounted.
class SmallDisk : public testing::Test {
 protected:
  void SetUp() override {
    const ProcessOptions options{
        .launcher = {"unshare", "--map-root-user", "--mount", "sh", "-c",
                     R"(mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@")", mount_.path()}};
    if (Process({"true"}, options).wait() != 0) GTEST_SKIP() << "this user may not mount a tmpfs";
    broker_ = std::make_unique<Broker>(Lines{"--data", mount_.path() / "data"}, options);
    Worker(broker()).must("QUEUE q t");
  }

  [[nodiscard]] const Broker& broker() const { return *broker_; }
  [[nodiscard]] fs::path disk() const {
    return "/proc/" + std::to_string(broker_->process().pid()) + "/root" + mount_.path().string();
  }

 private:
  ScratchDirectory mount_;
  std::unique_ptr<Broker> broker_;
};

TEST_F(SmallDisk, PublishesAreRefusedBeforeItIsQuiteFull) {
  const std::size_t stored = fill(broker());
  EXPECT_THAT(fs::space(disk()).available, AllOf(testing::Gt(0), testing::Lt(2 * kMiB)));
  drain_while_full(broker(), stored);
  expect_recovery(broker());
}

TEST_F(SmallDisk, JobsCanBeFinishedWhenAnotherProgramHasFilledIt) {
  Worker publisher(broker());
  constexpr std::size_t kStored = 50;
  for (std::size_t i = 0; i < kStored; ++i) publisher.must("PUBLISH " + bulk_message("t", i));
  std::ofstream(disk() / "ballast") << repeated("x", 8 * kMiB);
  ASSERT_EQ(fs::space(disk()).available, 0);
  EXPECT_TRUE(wait_until([&] { return counter(publisher.client(), "storage_healthy") == 0; }));
  publisher.expect({{"PUBLISH " + bulk_message("t", 0), "-ERR storage"}});
  drain_while_full(broker(), kStored);
  fs::remove(disk() / "ballast");
  expect_recovery(broker());
}

}  // namespace
}  // namespace holler::test
