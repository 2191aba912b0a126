#include "broker/store/record.h"

#include "tests/store/fixture.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;

std::optional<OwnedMessage> unpack_body(std::string body) {
  seal(body, 1);
  return unpack(body, 1);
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
