#include "broker/protocols/http/codec/response.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace holler::http {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(HttpResponse, HasADateAndTheBodysLengthEvenWithoutTheBody) {
  EXPECT_THAT(encode_response({.body = "abc"}, {}), EndsWith("Content-Length: 3\r\n\r\nabc"));
  const std::string head = encode_response({.body = "abc"}, {.wants_body = false});
  EXPECT_THAT(head, EndsWith("Content-Length: 3\r\n\r\n"));
  EXPECT_THAT(head,
              testing::ContainsRegex(
                  "\r\nDate: [A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8} GMT\r\n"));
}

TEST(HttpResponse, A401HasAChallengeIfThatIsWanted) {
  EXPECT_THAT(encode_response({401}, {}), HasSubstr("WWW-Authenticate"));
  EXPECT_THAT(encode_response({401}, {.wants_challenge = false}),
              Not(HasSubstr("WWW-Authenticate")));
}

TEST(HttpResponse, AnEventSourceIsToldToRetryOnlyAfterATemporaryRefusal) {
  const ResponseOptions browser{.is_event_source = true};
  for (const int status : {429, 503}) {
    EXPECT_THAT(encode_response({status}, browser),
                testing::AllOf(StartsWith("HTTP/1.1 200"), HasSubstr("retry: ")));
    EXPECT_FALSE(is_retry({status}, {}));
  }
  EXPECT_THAT(encode_response({403}, browser), StartsWith("HTTP/1.1 403"));
}

}  // namespace
}  // namespace holler::http
