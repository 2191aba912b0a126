// URLs and names as people write them, and the pauses between attempts to connect.

#include <random>
#include <set>

#include "broker/core/topic/topic.h"
#include "client/src/net/backoff.h"
#include "client/src/net/url.h"
#include "client/src/validation.h"
#include "tests/client/fixture.h"

namespace holler::test {
namespace {

TEST(Url, IsReadAsPeopleWriteIt) {
  Strings urls;
  for (const auto& url :
       detail::parse_urls(" HOLLER://a.b:1/ ,c, 10.0.0.1:65535,[::1],[::2]:9,\r\n").urls) {
    urls.push_back(to_string(url));
  }
  EXPECT_EQ(urls, (Strings{"holler://a.b:1", "holler://c:4656", "holler://10.0.0.1:65535",
                           "holler://[::1]:4656", "holler://[::2]:9"}));
}

TEST(Url, CarriesALoginThatIsNotPrinted) {
  const auto list = detail::parse_urls("HollerS://m%C3%a9:a%2C:/@%25@h,hollers://[::1]:7");
  EXPECT_EQ(list.login, (detail::Login{"mé", "a,:/@%"}));
  ASSERT_EQ(list.urls.size(), 2);
  EXPECT_EQ(to_string(list.urls[0]), "hollers://h:4656");
  EXPECT_EQ(to_string(list.urls[1]), "hollers://[::1]:7");
  EXPECT_EQ(detail::parse_urls("me@a, me@b").login, (detail::Login{"me", ""}));
}

TEST(Url, NamesANamespaceInItsPath) {
  for (const auto& [url, name] : std::vector<std::pair<std::string, std::string>>{
           {"a", ""},
           {"a:1/", ""},
           {"holler://me:p/w@[::1]:1/billing", "billing"},
           {"a/%2F", "/"},
           {"a//", "/"},
           {"a/x%20y%2Fz%40", "x y/z@"},
           {"a,b/x,c/x", "x"}}) {
    EXPECT_EQ(detail::parse_urls(url).namespace_name, name) << url;
  }
}

TEST(Url, ABadOneNamesTheCauseAndNotThePassword) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {" ", "empty"},
      {"nats://me:secret@a", "scheme"},
      {"a/b/c", "path"},
      {"a/b?password=secret", "path"},
      {"a/%", "%25"},
      {"a/b,c/d", "different namespaces"},
      {"::1", "brackets"},
      {":80", "host"},
      {"a b", "host"},
      {"a:", "port"},
      {"a:0", "port"},
      {"a:65536", "port"},
      {"[::1]x1", "port"},
      {"a,\x1b", "URL 2 has no valid host"},
      {"me:secret", "port"},
      {":secret@a", "no user"},
      {"me:secret%@a", "%25"},
      {"me:secret%-1@a", "%25"},
      {"me:1,secret@a", "%2C"},
      {"me:secret@a,me:other@b", "first URL's login"},
      {"hollers://me:secret@a,b", "every URL"}};
  for (const auto& bad : cases) {
    const Error error = error_of([&] { detail::parse_urls(bad.first); });
    EXPECT_EQ(error.code(), "bad-url") << bad.first;
    EXPECT_THAT(error.what(), testing::HasSubstr(bad.second));
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("secret")));
  }
}

TEST(Topic, IsValidatedAsTheBrokerValidatesIt) {
  const std::string bytes =
      "ab..*# \t\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5";
  std::mt19937 random(1);
  int beyond_ascii = 0;
  for (int round = 0; round < 30'000; ++round) {
    std::string topic(random() % 16 == 0 ? 253 : 0, 'x');
    for (auto left = random() % 5; left > 0; --left) topic += bytes[random() % bytes.size()];
    const bool good = !core::check_topic(topic);
    ASSERT_EQ(CODE_OF(detail::check_topic(topic)), good ? "none" : "bad-topic")
        << testing::PrintToString(topic);
    beyond_ascii += good && (topic.back() & 0x80) != 0 ? 1 : 0;
  }
  EXPECT_GT(beyond_ascii, 100);
}

TEST(Backoff, IsRandomUpToABoundThatDoublesAndIsResetByALastingConnection) {
  std::vector<std::set<Duration>> pauses(6);
  for (std::uint32_t seed = 1; seed <= 500; ++seed) {
    detail::Backoff backoff(10ms, 50ms, seed * 2'654'435'761U);
    for (std::size_t round = 0; round < pauses.size(); ++round) {
      backoff.connection_lasted(round == 5 ? 1s : 0s);
      pauses[round].insert(backoff.next());
    }
  }
  const std::vector bounds{10ms, 20ms, 40ms, 50ms, 50ms, 10ms};
  for (std::size_t round = 0; round < pauses.size(); ++round) {
    EXPECT_EQ(*pauses[round].rbegin(), bounds[round]);
    EXPECT_EQ(std::ssize(pauses[round]), bounds[round].count());
  }
}

}  // namespace
}  // namespace holler::test
