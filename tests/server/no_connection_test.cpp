#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "broker/engine/api/work_queue.h"
#include "broker/server/broker.h"
#include "broker/server/shard.h"
#include "broker/server/storage/storage_session.h"
#include "broker/store/sqlite/open.h"
#include "tests/pubsub/test_endpoint.h"

namespace holler::server {
namespace {

// A real broker with no listener, whose first shard the test drives.
class NoConnection : public testing::Test {
 protected:
  class Participant final : public pubsub::TestEndpoint {
   public:
    Participant(ClientServices& services, const auth::Account& account)
        : TestEndpoint(services.router, services.clients.next_id(), account),
          storage_(*this, services.storage, services.shard.stats) {}
    ~Participant() override { storage_.leave(); }

    StorageSession& storage() override { return storage_; }

   private:
    StorageSession storage_;
  };

  static Settings settings() {
    Settings settings;
    settings.shutdown_timeout = {};  // A test may end with jobs held.
    settings.warn = [](std::string_view text) { ADD_FAILURE() << text; };
    settings.inform = [](std::string_view) {};
    return settings;
  }

  // Runs the broker, which can be done once, until `is_done` or a deadline.
  void run_until(const std::function<bool()>& is_done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    std::optional<net::Timer> check;
    check.emplace(broker.main_loop(), [&] {
      is_done() || std::chrono::steady_clock::now() > deadline ? broker.stop()
                                                               : check->start(core::Duration(1));
    });
    check->start(core::Duration(0));
    broker.run();
    EXPECT_TRUE(is_done());
  }

  static session::AnswerCallback then(std::function<void()> step) {
    return [step = std::move(step)](const engine::Answer& answer) {
      ASSERT_FALSE(answer.refusal) << answer.refusal->text;
      step();
    };
  }

  Broker broker{settings(),
                {.open_durable = [] { return sqlite::open_in_memory(0); },
                 .open_memory = [] { return sqlite::open_in_memory(0); }},
                {}};
  auth::Account account{{.rights = core::Rights::all()}, std::make_shared<auth::Account::Usage>()};
  Participant sender{broker.first_shard().services(), account};
  Participant receiver{broker.first_shard().services(), account};
};

TEST_F(NoConnection, PublishesAndSubscribes) {
  ASSERT_FALSE(receiver.subscribe("devices.#", core::kUntagged));
  EXPECT_FALSE(sender.publish("devices.7.status", {"offline"}).refusal);
  EXPECT_THAT(receiver.received, testing::ElementsAre("devices.7.status offline"));
}

TEST_F(NoConnection, ConsumesAndAcknowledgesMoreThanOneWindowOfJobs) {
  constexpr std::size_t kJobs = 40;
  const std::string payload(100 * core::kKiB, 'x');
  receiver.storage().submit(
      engine::declare_work_queue({"work", "jobs"}), then([&] {
        for (std::size_t job = 0; job < kJobs; ++job) sender.publish("jobs", {payload});
        receiver.storage().submit(engine::Consume{"work", core::kUntagged, kJobs});
      }));
  bool has_sent_ack = false;
  bool is_acknowledged = false;
  run_until([&] {
    if (receiver.received.size() == kJobs && !std::exchange(has_sent_ack, true)) {
      receiver.storage().submit(engine::Settle{{receiver.last_job}},
                                then([&] { is_acknowledged = true; }));
    }
    return is_acknowledged;
  });
  EXPECT_EQ(std::ranges::count(receiver.received, "job " + payload), kJobs);
}

TEST_F(NoConnection, ReplaysHistoryAndThenGetsLiveMessages) {
  const auto replay = [&] {
    receiver.storage().subscribe_from({.last = 10}, "log", core::kUntagged,
                                      then([&] { sender.publish("log", {"new"}); }), {});
  };
  sender.storage().submit(engine::Keep{"log", 10}, then([&] {
                            sender.storage().when_answered(
                                sender.publish("log", {"old"}).stored.command, then(replay));
                          }));
  run_until([&] { return receiver.received.size() >= 2; });
  EXPECT_THAT(receiver.received, testing::ElementsAre("log old", "log new"));
}

}  // namespace
}  // namespace holler::server
