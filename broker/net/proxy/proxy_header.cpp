#include "broker/net/proxy/proxy_header.h"

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"

namespace holler::net {
namespace {

constexpr std::string_view kTextSignature = "PROXY ";
constexpr std::size_t kMaxTextHeaderSize = 107;
constexpr std::string_view kBinarySignature{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr std::size_t kFixedPartSize = 16;
constexpr ProxyHeader kMalformedHeader{.kind = ProxyHeader::Kind::kMalformed};

bool may_start_with(std::string_view bytes, std::string_view signature) {
  return signature.starts_with(bytes.substr(0, signature.size()));
}

// "PROXY TCP4 192.0.2.7 198.51.100.1 56324 4655\r\n"
ProxyHeader parse_text_header(std::string_view bytes) {
  const std::size_t end = bytes.substr(0, kMaxTextHeaderSize).find("\r\n");
  if (end == std::string_view::npos) {
    return bytes.size() < kMaxTextHeaderSize ? ProxyHeader() : kMalformedHeader;
  }
  std::string_view words = bytes.substr(0, end).substr(kTextSignature.size());
  const std::string_view protocol = core::take_until(words, ' ');
  if (protocol == "UNKNOWN") return {ProxyHeader::Kind::kComplete, end + 2};
  if (protocol != "TCP4" && protocol != "TCP6") return kMalformedHeader;

  const auto endpoint = [&](std::string_view host, std::string_view digits) {
    const auto port = core::parse_number(digits);
    return port && *port <= UINT16_MAX ? Address::parse(protocol == "TCP4" ? AF_INET : AF_INET6,
                                                        host, static_cast<std::uint16_t>(*port))
                                       : std::nullopt;
  };
  const std::string_view source = core::take_until(words, ' ');
  const std::string_view destination = core::take_until(words, ' ');
  const auto client = endpoint(source, core::take_until(words, ' '));
  if (!client || !endpoint(destination, words)) return kMalformedHeader;
  return {ProxyHeader::Kind::kComplete, end + 2, client};
}

std::uint16_t two_bytes_at(std::string_view bytes, std::size_t at) {
  return static_cast<std::uint16_t>(static_cast<std::uint8_t>(bytes[at]) * 256U +
                                    static_cast<std::uint8_t>(bytes[at + 1]));
}

// The signature, a command, a transport and a size. Then both hosts, both ports, and extensions.
ProxyHeader parse_binary_header(std::string_view bytes) {
  constexpr char kLocal = 0x20;
  constexpr char kProxied = 0x21;
  constexpr unsigned kTcp4 = 0x11;
  constexpr unsigned kTcp6 = 0x21;

  if (bytes.size() < kFixedPartSize) return {};
  const char command = bytes[12];
  const unsigned transport = static_cast<std::uint8_t>(bytes[13]);
  const std::size_t size = kFixedPartSize + two_bytes_at(bytes, 14);
  if ((command != kLocal && command != kProxied) || size > ProxyHeader::kLargest) {
    return kMalformedHeader;
  }
  if (command == kProxied && (transport / 16 > 3 || transport % 16 > 2)) return kMalformedHeader;
  if (bytes.size() < size) return {};
  if (command == kLocal || (transport != kTcp4 && transport != kTcp6)) {
    return {ProxyHeader::Kind::kComplete, size};
  }
  const std::size_t host_size = transport == kTcp4 ? 4 : 16;
  const std::size_t ports = kFixedPartSize + 2 * host_size;
  if (size < ports + 4) return kMalformedHeader;
  return {ProxyHeader::Kind::kComplete, size,
          Address::from_bytes(bytes.substr(kFixedPartSize, host_size), two_bytes_at(bytes, ports))};
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view bytes) {
  if (may_start_with(bytes, kBinarySignature)) return parse_binary_header(bytes);
  if (may_start_with(bytes, kTextSignature)) return parse_text_header(bytes);
  return kMalformedHeader;
}

}  // namespace holler::net
