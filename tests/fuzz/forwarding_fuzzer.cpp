// Whatever a client puts in the X-Forwarded fields, what its proxy adds decides. Whatever a proxy
// puts there, the client is an address that was written, or the proxy.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/http/codec/forwarding.h"
#include "tests/fuzz/require.h"

namespace holler::http {
namespace {

const std::vector<net::Network>& proxies() {
  static const std::vector kProxies = {*net::Network::parse("10.0.0.0/8"),
                                       *net::Network::parse("fd00::/8")};
  return kProxies;
}

net::Address client_of(const Fields& fields, std::string_view peer = "10.0.0.1") {
  return find_client({.fields = fields}, *net::Address::parse(AF_INET, peer, 1), proxies());
}

void check_text(const std::string& text) {
  const std::string name = "x-forwarded-for";
  require(client_of({{name, text}}, "192.0.2.9").text() == "192.0.2.9:1",
          "only a proxy is believed");
  require(client_of({{name, text + ",192.0.2.1:7, fd00::1"}}).text() == "192.0.2.1:7",
          "a claim before the proxy's word counts for nothing");
  require(client_of({{name, text}, {name, "2001:db8::1"}}).text() == "[2001:db8::1]:0",
          "nor does one in an earlier field");
  require(client_of({{name, text + ",unknown"}}).text() == "10.0.0.1:1",
          "nor one before what is no address");

  const net::Address client = client_of({{name, text}});
  require(client_of({{name, client.text()}}).text() == client.text(), "an address reads back");
  if (client.storage.ss_family == AF_INET && client.text() != "10.0.0.1:1") {
    require(text.find(client.host()) != std::string::npos, "no address is made up");
  }

  Request request{.fields = {{"host", "inner"},
                             {"x-forwarded-host", text + ", outer:8"},
                             {"x-forwarded-proto", text + ", HTTPS"}}};
  restore_host_and_scheme(request);
  require(request.elements("host") == std::vector<std::string_view>{"outer:8"} &&
              request.scheme == "https",
          "the last host and scheme count");
}

// Any 4 or 16 bytes are an address, in each way to write one.
void check_address(std::string_view bytes) {
  if (bytes.size() < 4) return;
  const auto port = static_cast<std::uint16_t>(257 * static_cast<std::uint8_t>(bytes.back()));
  const auto address = net::Address::from_bytes(bytes.substr(0, bytes.size() < 16 ? 4 : 16), port);
  require(client_of({{"x-forwarded-for", address.text()}}).text() == address.text(),
          "an address is read with its port");
  require(client_of({{"x-forwarded-for", address.host()}}).host() == address.host(),
          "and without one");
}

}  // namespace
}  // namespace holler::http

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(reinterpret_cast<const char*>(data), size);
  holler::http::check_text(input);
  holler::http::check_address(input);
  return 0;
}
