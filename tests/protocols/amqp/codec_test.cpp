#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/credentials.h"
#include "broker/protocols/amqp/codec/delivery_headers.h"
#include "broker/protocols/amqp/codec/omitted_headers.h"
#include "broker/protocols/amqp/codec/table.h"
#include "broker/protocols/amqp/codec/translation.h"
#include "tests/protocols/amqp/transcript.h"

namespace holler::amqp {
namespace {

using std::operator""sv;

TEST(AmqpMethods, HaveTheBytesOfTheSpecification) {
  constexpr auto kFrame = "\1\0\7\0\0\0\x0d\0\x32\0\x0a\0\0\1q\x0a\0\0\0\0\xce"sv;
  std::string bytes;
  append_method(bytes, 7, QueueDeclare{.queue = "q", .durable = true, .auto_delete = true});
  EXPECT_EQ(bytes, kFrame);

  const std::string_view arguments = kFrame.substr(11, 9);
  QueueDeclare method;
  ASSERT_TRUE(decode(arguments, method));
  EXPECT_EQ(method.queue, "q");
  EXPECT_TRUE(method.durable && method.auto_delete);
  EXPECT_FALSE(method.passive || method.exclusive || method.no_wait);
  for (std::size_t size = 0; size < arguments.size(); ++size) {
    EXPECT_FALSE(decode(arguments.substr(0, size), method));
  }
  EXPECT_FALSE(decode(kFrame.substr(11), method));
}

TEST(AmqpFrames, MayBeCutAtAnyTwoBytes) {
  std::string stream;
  append_method(stream, 1, BasicPublish{.routing_key = "k"});
  append_content(stream, 1, encode_properties({.type = "t"}), std::string(30, '\xce'), 28);
  append_frame(stream, FrameType::kHeartbeat, 0, [](Writer&) {});
  const std::string_view all = stream;
  const auto whole = transcript({all}, 20);
  ASSERT_EQ(whole.size(), 5U);
  for (std::size_t a = 0; a <= all.size(); ++a) {
    for (std::size_t b = a; b <= all.size(); ++b) {
      ASSERT_EQ(transcript({all.substr(0, a), all.substr(a, b - a), all.substr(b)}, 20), whole);
    }
  }
}

TEST(AmqpFrames, AreRefusedAsSoonAsThatCanBeKnown) {
  EXPECT_THAT(transcript({"\3\0\1\0\0\0\x15"sv}, 20), testing::ElementsAre("too long"));
  EXPECT_THAT(transcript({"\4\0\1\0\0\0\1"sv}, 20), testing::ElementsAre("malformed"));
  EXPECT_THAT(transcript({"\3\0\1\0\0\0\1xy"sv}, 20), testing::ElementsAre("malformed"));
}

TEST(AmqpTables, TakeEveryWidthOfInteger) {
  const std::string ones(8, '\xff');
  const std::vector<std::tuple<char, std::size_t, std::int64_t>> cases = {
      {'b', 1, -1}, {'B', 1, 255},        {'s', 2, -1}, {'U', 2, -1}, {'u', 2, 65535},
      {'I', 4, -1}, {'i', 4, 4294967295}, {'l', 8, -1}, {'L', 8, -1}};
  for (const auto& [type, size, number] : cases) {
    const std::string table = TableWriter().add("n", {type, ones.substr(0, size)}).bytes();
    EXPECT_TRUE(is_table(table)) << type;
    EXPECT_EQ(find_field(table, "n").integer(), number) << type;
  }
  EXPECT_FALSE(is_table("\1n?"));
}

TEST(AmqpTables, NestOnlySoFar) {
  std::string table;
  for (int depth = 1; depth < kMaxTableDepth; ++depth) {
    table = TableWriter().table("t", table).bytes();
  }
  EXPECT_TRUE(is_table(table));
  EXPECT_FALSE(is_table(TableWriter().table("t", table).bytes()));
}

TEST(AmqpTables, CompareNumbersByValueAndNeverWithText) {
  const auto value = [](const Value& each) {
    return to_fields(TableWriter().add("n", each).bytes()).front().value;
  };
  EXPECT_EQ(value({'b', "\1"}), value({'I', "\0\0\0\1"sv}));
  EXPECT_NE(value({'b', "\1"}), value({'S', "1"}));
  EXPECT_NE(value({'b', "\1"}), value({'t', "\1"}));
  EXPECT_EQ(value({}), std::nullopt);
}

TEST(AmqpProperties, AllSurviveAndHaveTheirFlags) {
  const std::string headers = TableWriter().text("a", "b").bytes();
  const Properties all{"ct", "ce", headers, 2, 9, "c", "r", "1", "m", 77, "t", "u", "a", "x"};
  const std::string bytes = encode_properties(all);
  Properties decoded;
  ASSERT_TRUE(decode_properties(bytes, decoded));
  EXPECT_EQ(decoded, all);
  EXPECT_EQ(encode_properties({.delivery_mode = 2, .app_id = "a"}), "\x10\x08\2\1a");
  EXPECT_FALSE(decode_properties("\0\1"sv, decoded));
}

TEST(AmqpTranslation, HeadersBecomeTextAndComeBack) {
  TableWriter table;
  table.text("trace", "7")
      .integer("n", -3)
      .flag("ok", true)
      .table("nested", "")
      .text("", "unnamed");
  const std::string headers = to_headers({.content_type = "text/plain", .headers = table.bytes()});
  const std::string bytes = to_properties({.headers = headers, .reply = "_reply.1.2.abc"});
  const std::string texts = TableWriter()
                                .text("trace", "7")
                                .text("n", "-3")
                                .text("ok", "true")
                                .text("omitted-headers", "nested,")
                                .bytes();
  EXPECT_EQ(bytes, encode_properties({.content_type = "text/plain",
                                      .headers = texts,
                                      .reply_to = "amq.rabbitmq.reply-to.holler.1.2.abc"}));
  EXPECT_EQ(ReplyAddress::parse("amq.rabbitmq.reply-to.holler.1.2.abc")->topic, "_reply.1.2.abc");
  EXPECT_FALSE(ReplyAddress::parse("amq.rabbitmq.reply-to."));
}

TEST(AmqpTranslation, OnlyAnAmqpClientCanGiveAReplyItsProperties) {
  const std::string properties = encode_properties({.user_id = "root"});
  std::string headers;
  std::string reply;
  ASSERT_FALSE(wrap_reply(properties, headers, reply));
  EXPECT_EQ(unwrap_reply({.headers = headers, .reply = reply}).properties, properties);
  EXPECT_NE(unwrap_reply({.headers = headers}).properties, properties);
}

// Seeded headers of all sizes, some with no form as text.
std::string random_headers(std::mt19937& random, std::set<std::string>& names) {
  TableWriter table;
  for (std::size_t left = 1 + random() % 12; left > 0; --left) {
    const std::string& name = *names.insert("h" + std::to_string(left)).first;
    const std::string text(random() % (std::size_t{1} << random() % 15), 'x');
    random() % 10 == 0 ? table.table(name, "") : table.text(name, text);
  }
  return table.bytes();
}

void erase_listed(std::set<std::string>& names, std::string_view list) {
  while (!list.empty()) EXPECT_EQ(names.erase(std::string(core::take_until(list, ','))), 1U);
}

TEST(AmqpTranslation, EveryHeaderArrivesOrIsNamed) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 2000; ++round) {
    std::set<std::string> names;
    const std::string table = random_headers(random, names);
    const std::string headers = to_headers({.headers = table});
    ASSERT_TRUE(core::are_headers(headers));
    for (std::string_view rest = headers; !rest.empty();) {
      const auto [name, value] = core::take_header(rest);
      erase_listed(names, name == OmittedHeaders::kName ? value : name);
    }
    ASSERT_THAT(names, testing::IsEmpty());
  }
}

TEST(AmqpFitProperties, EveryHeaderArrivesOrIsNamed) {
  constexpr std::size_t kMax = kSmallestFrameMax - kHeaderFrameOverhead;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 2000; ++round) {
    std::set<std::string> names;
    const std::string table = random_headers(random, names);
    const std::string once =
        fit_properties(encode_properties({.headers = table, .type = "t"}), 3 * kMax);
    const std::string twice = fit_properties(once, kMax);
    ASSERT_LE(twice.size(), kMax);
    Properties fitted;
    ASSERT_TRUE(decode_properties(twice, fitted));
    EXPECT_EQ(fitted.type, "t");
    for (std::string_view rest = *fitted.headers; !rest.empty();) {
      const auto [name, value] = take_field(rest);
      erase_listed(names, name == OmittedHeaders::kName ? *value.text() : name);
    }
    ASSERT_THAT(names, testing::IsEmpty());
  }
}

TEST(AmqpFitProperties, TheLargestPropertiesFitTheSmallestFrame) {
  const std::string text(kMaxShortString, 'x');
  TableWriter table;
  for (int i = 0; i < 400; ++i) table.flag(std::to_string(i) + text, true);
  const std::string fitted =
      fit_properties(encode_properties({text, text, table.bytes(), 2, 9, text, text, text, text, 1,
                                        text, text, text, text}),
                     kSmallestFrameMax - kHeaderFrameOverhead);
  EXPECT_LE(fitted.size(), kSmallestFrameMax - kHeaderFrameOverhead);
  Properties properties;
  ASSERT_TRUE(decode_properties(fitted, properties));
  EXPECT_TRUE(find_field(*properties.headers, OmittedHeaders::kName).text()->ends_with(",..."));
}

TEST(AmqpCredentials, AmqplainIsAWholeTableOfTwoStrings) {
  const std::string table = TableWriter().text("PASSWORD", "p\0q"sv).text("LOGIN", "ann").bytes();
  EXPECT_EQ(read_amqplain(table)->user, "ann");
  EXPECT_EQ(read_amqplain(table)->password, "p\0q"sv);
  for (std::size_t size = 0; size < table.size(); ++size) {
    EXPECT_FALSE(read_amqplain(std::string_view(table).substr(0, size)));
  }
  EXPECT_FALSE(read_amqplain(TableWriter().text("LOGIN", "ann").integer("PASSWORD", 1).bytes()));
}

TEST(AmqpErrors, SayFirstThatAnOutcomeIsUnknown) {
  const core::Error error{core::ErrorCode::kStorage,
                          std::string(300, 'x') + "; the outcome is unknown"};
  EXPECT_TRUE(
      to_amqp_error(error).reply_text().starts_with("RESOURCE_ERROR - the outcome is unknown"));
  EXPECT_FALSE(is_outcome_unknown({core::ErrorCode::kStorage, "full; nothing was changed"}));
}

TEST(AmqpDeathHeaders, AddToThoseThatTheMessageWasPublishedWith) {
  const core::Death death{.queue = "q", .count = 2, .is_first = true, .key = "k"};
  const core::Death other{.queue = "wait", .reason = core::Death::Reason::kExpired};
  const std::string once =
      with_death_headers(encode_properties({.expiration = "5"}), {other, death});
  const std::string twice = with_death_headers(once, {death});
  Properties properties;
  ASSERT_TRUE(decode_properties(twice, properties));
  EXPECT_FALSE(properties.expiration);
  EXPECT_EQ(find_field(*properties.headers, "x-first-death-queue").text(), "q");
  std::string_view entries = find_field(*properties.headers, "x-death").array();
  EXPECT_EQ(find_field(take_value(entries).table(), "count").integer(), 4);
  EXPECT_EQ(find_field(take_value(entries).table(), "reason").text(), "expired");
  EXPECT_TRUE(entries.empty());
}

TEST(AmqpErrors, AreCutBetweenCharacters) {
  std::string text;
  for (int i = 0; i < 200; ++i) text += "é";
  EXPECT_EQ((Error{kNotFound, text}.reply_text()), "NOT_FOUND - " + text.substr(0, 242));
}

}  // namespace
}  // namespace holler::amqp
