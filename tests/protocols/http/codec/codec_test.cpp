#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/encodings.h"
#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/console/assets.h"
#include "tests/protocols/http/codec/transcript.h"

namespace holler::http {
namespace {

std::string read_however_cut(const std::string& bytes) {
  const std::string whole = read_requests(bytes, bytes.size(), 10).text();
  for (std::size_t piece = 1; piece < std::min<std::size_t>(bytes.size(), 100); ++piece) {
    EXPECT_EQ(read_requests(bytes, piece, 10).text(), whole) << "in pieces of " << piece;
  }
  return whole;
}

std::string chunked(const std::string& body) {
  return "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: Chunked\r\n\r\n" + body;
}

TEST(HttpReader, ReadsPipelinedRequestsHoweverTheyAreCut) {
  EXPECT_EQ(read_however_cut(
                "\r\nPOST /a?b=c HTTP/1.1\r\nHOST:  h \r\nContent-Length: 3\r\n\r\na\nb\r\n" +
                chunked("2;x=y\r\n\r\n\r\n8\r\n12345678\r\n0\r\nOrigin: late\r\n\r\n") +
                chunked("0\r\n\r\n") + "GET http://far:1?q HTTP/1.1\r\nHost: near\r\n\r\n"),
            "POST /a?b=c host=h content-length=3 [a\nb]\n"
            "POST /? host=h transfer-encoding=Chunked [\r\n12345678]\n"
            "POST /? host=h transfer-encoding=Chunked []\n"
            "GET /?q host=far:1 []\n");
}

TEST(HttpReader, RefusesWhatIsMalformedOrTooLong) {
  const std::string endless(RequestReader::kMaxHeadSize, 'x');
  const std::vector<std::pair<std::string, std::string>> table = {
      {"GET / HTTP/1.1\nHost: h\n\n", "400 HTTP ends its lines with CR LF"},
      {"GET / HTTP/1.1\r\n\r\n", "400 a request needs a Host"},
      {"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", "400 a request may have one host"},
      {"GET /a b HTTP/1.1\r\nHost: h\r\n\r\n", "400 this is not valid"},
      {"PRI * HTTP/2.0\r\n\r\n", "400 this is not valid"},
      {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "400 the only Transfer-Encoding"},
      {"POST / HTTP/1.0\r\nContent-Length: 11\r\n\r\n", "413"},
      {chunked("6\r\n123456\r\n5\r\n"), "413"},
      {chunked("1\r\n123\r\n0\r\n\r\n"), "400 this is not valid"},
      {chunked("1;" + endless), "431"},
      {chunked("0\r\nA: " + endless), "431"},
      {"GET /" + endless, "431"},
  };
  for (const auto& [bytes, failure] : table) {
    EXPECT_THAT(read_however_cut(bytes), testing::StartsWith(failure)) << bytes.substr(0, 80);
  }
}

TEST(HttpBasic, KeepsEveryLengthOfPasswordWhole) {
  for (const std::string password : {"", "a", "a:", "a: b"}) {
    EXPECT_EQ(decode_basic("bASIC  " + to_base64("me:" + password)).value().password, password);
  }
  for (const char* bad : {"Basic", "Basic ==", "Basic bWU=", "Basic b!U6", "Bearer bWU6"}) {
    EXPECT_FALSE(decode_basic(bad)) << bad;
  }
}

// The tests in tests/http go the other way, from the file to a running broker.
TEST(HttpRoutes, AreThoseOfTheOpenApiFileWithTheirParameters) {
  std::set<std::string> listed;
  std::string path;
  std::string operation;
  for (std::string_view yaml = find_asset("/openapi.yaml").value().body; !yaml.empty();) {
    std::string_view line = core::take_until(yaml, '\n');
    if (line == "components:") break;
    if (line.starts_with("  /")) path = line.substr(2, line.size() - 3);
    for (const std::string method : {"GET", "POST", "DELETE"}) {
      if (core::equal_ignoring_case(line, "    " + method + ':')) {
        listed.insert(operation = std::string(method).append(" ").append(path));
      }
    }
    if (line.find("in: query") != std::string_view::npos) {
      core::take_until(line, ':');
      listed.insert(operation + std::string(core::take_until(line, ',')));
    } else if (line.find("#/components/parameters/") != std::string_view::npos) {
      line.remove_prefix(line.rfind('/') + 1);
      listed.insert(operation + ' ' + std::string(core::take_until(line, '"')));
    }
  }
  std::set<std::string> served;
  for (const Route& route : routes()) {
    served.insert(operation = std::string(route.method).append(" ").append(route.path));
    for (std::string_view names = route.parameters; !names.empty();) {
      served.insert(std::string(operation).append(" ").append(core::take_until(names, ' ')));
    }
  }
  // OpenAPI has no way to say a prefix.
  std::erase_if(served, [](const std::string& each) { return each.ends_with(" h."); });
  EXPECT_EQ(served, listed);
}

}  // namespace
}  // namespace holler::http
