#include "broker/store/record.h"

#include "tests/store/fixture.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;

std::optional<OwnedMessage> unpack_body(std::string body) {
  seal(body, 1);
  return unpack(body, 1);
}

// As 0.1.0 stored a message that has an envelope.
void put_positional_message(std::string& out, const OwnedMessage& message) {
  for (const std::string* field :
       {&message.topic, &message.payload, &message.headers, &message.reply})
    put_bytes(out, *field);
  const Envelope& envelope = *message.envelope();
  put_bytes(out, envelope.exchange);
  put_bytes(out, envelope.key);
  put_bytes(out, envelope.properties);
  put_optional(out, envelope.expiration);
  put_number(out, envelope.priority);
  put_number(out, envelope.deaths.size());
  for (const Death& death : envelope.deaths) {
    put_bytes(out, death.queue);
    put_number(out, static_cast<std::uint64_t>(death.reason));
    put_number(out, death.count);
    put_number(out, death.is_first);
    put_number(out, static_cast<std::uint64_t>(death.time.time_since_epoch().count()));
    put_bytes(out, death.exchange);
    put_bytes(out, death.key);
    put_optional(out, death.expiration);
  }
}

TEST(Record, ReadsBothLayoutsOfAnEnvelope) {
  const core::Death death{"q", core::Death::Reason::kExpired, 0, true, kStart, "x", "k", 0ms};
  // An exchange name of 128 bytes has a length that starts as kLayoutEscape does.
  for (const core::Envelope& envelope :
       {core::Envelope{}, core::Envelope{std::string(128, '\0'), "k", "p", 0ms, 255, {death}}}) {
    const OwnedMessage content = with_envelope({"t", "payload"}, envelope);
    for (const auto put : {put_positional_message, put_tagged_message}) {
      std::string body;
      put(body, content);
      EXPECT_EQ(unpack_body(body), content);
    }
  }
}

TEST(Record, SkipsAnUnknownFieldButRefusesABrokenTail) {
  const OwnedMessage content{"t", "payload"};
  std::string body;
  put_tagged_message(body, content);
  body.append(kLayoutEscape).append("\x7a\x03new");  // Field 15, of three bytes.
  EXPECT_EQ(unpack_body(body), content);
  body.pop_back();
  EXPECT_EQ(unpack_body(body), std::nullopt);
}

}  // namespace
}  // namespace holler::store
