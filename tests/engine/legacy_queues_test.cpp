// What the engine makes of the settings that an upgrade writes.

#include "broker/store/legacy_queues.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker/engine/catalog/queue_settings.h"
#include "broker/protocols/amqp/codec/declarations.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

class LegacyQueuesTest : public testing::Test {
 protected:
  using OverflowAction = QueueSpec::Overflow::Action;
  using Target = QueueSpec::DeadLetters::Target;

  QueueSettings convert(const store::LegacyQueueRow& row) const {
    return decode_settings(legacy.settings_of(row));
  }

  store::LegacyQueues legacy;
  const std::string no_arguments = "\1\1\0\0\0\0\0\0\0\0\0\0\0\0\0"s;
  const std::string all_arguments =
      "\1\1\0\1\1\5\1\6\1\7\1\10\1\2\1\1x\1\1k\1\11\1\3\31quorum lazy at-least-once\1\4shop\1\1#\0"s;
};

TEST_F(LegacyQueuesTest, AWorkQueueAndItsDeadLetters) {
  QueueSpec spec{
      .durable = true,
      .retry = {3, 2s, 1min, /*isolates_last_attempt=*/true, /*counts_orderly_return=*/false},
      .expiry = {.ttl = 5s, .only_at_head = false},
      .overflow = {.max_jobs = 100, .action = OverflowAction::kReject, .counts_all_jobs = true},
      .dead_letters = {Target::kOwnQueue},
      .max_priority = 9};
  EXPECT_EQ(convert({"work", 3, 2000, 60'000, 100, 5000, 1}), QueueSettings{spec});

  spec.retry.max_attempts = 0;
  spec.expiry.ttl.reset();
  spec.overflow.max_jobs.reset();
  spec.dead_letters.target = Target::kKeep;
  EXPECT_EQ(convert({"work.dead", 0, 2000, 60'000}), QueueSettings{spec});
}

TEST_F(LegacyQueuesTest, AnAmqpQueueWithEveryArgument) {
  legacy.add_definition("qall", all_arguments);
  const QueueSpec spec{
      .durable = true,
      .auto_delete = true,
      .retry = {.max_attempts = 4, .counts_orderly_return = true, .reports_attempts = true},
      .expiry = {5ms, /*only_at_head=*/true, 6ms},
      .overflow = {7, 8, OverflowAction::kRejectAndDeadLetter},
      .dead_letters = {Target::kExchange, "x", "k", /*at_least_once=*/true},
      .max_priority = 9,
      .annotations = "quorum lazy"};
  EXPECT_EQ(convert({"all"}), (QueueSettings{spec, "", "shop"}));
}

TEST_F(LegacyQueuesTest, AQueueWithUnlimitedDeliveriesIsWhatItsDeclarationMakes) {
  legacy.add_definition(
      "qq", "\1\1\0\0\0\0\0\0\0\0\0\0\0\56quorum lazy at-least-once unlimited-deliveries\0"s);
  amqp::QueueArguments arguments{.durable = true};
  arguments.lazy = arguments.quorum = arguments.at_least_once = arguments.unlimited_deliveries =
      true;
  EXPECT_EQ(convert({"q"}), QueueSettings{amqp::spec_of(arguments)});
}

TEST_F(LegacyQueuesTest, ADefinitionFindsItsRowHoweverTheNameWasStored) {
  legacy.add_definition("qa b\u200b", no_arguments);
  for (const char* name : {"a%20b\u200b", "a%20b%E2%80%8B"}) {
    EXPECT_EQ(convert({name}), (QueueSettings{{.durable = true}, "a b\u200b"})) << name;
  }
  legacy.add_definition("qamq.gen-1", no_arguments);
  EXPECT_EQ(convert({"amq.gen-1"}), (QueueSettings{{.durable = true, .server_named = true}}));
}

TEST_F(LegacyQueuesTest, ADefinitionThatIsCutOrTooLongOrNewerIsRefused) {
  std::vector<std::string> values{all_arguments + "x", "\2" + all_arguments.substr(1)};
  for (std::size_t size = 0; size < all_arguments.size(); ++size) {
    values.push_back(all_arguments.substr(0, size));
  }
  for (const std::string& value : values) {
    EXPECT_THAT([&] { legacy.add_definition("qodd", value); },
                testing::ThrowsMessage<StoreError>(testing::HasSubstr("qodd")));
  }
}

}  // namespace
}  // namespace holler::engine
