#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tests/e2e/conversation.h"

namespace holler::test {

// Speaks RFC 6455 by hand, so that it can also break the rules.
class RawWebSocket {
 public:
  // A frame's first byte.
  static constexpr char kFirstPart = '\x01';
  static constexpr char kMiddlePart = '\x00';
  static constexpr char kLastPart = '\x80';
  static constexpr char kText = '\x81';
  static constexpr char kBinary = '\x82';
  static constexpr char kClose = '\x88';
  static constexpr char kPing = '\x89';
  static constexpr char kPong = '\x8A';

  // The key and its answer are the RFC's example.
  static std::string request(const std::string& fields = "", const std::string& version = "13") {
    return "GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive, Upgrade\r\n"
           "Upgrade: WebSocket\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
           "Sec-WebSocket-Version: " +
           version + "\r\n" + fields + "\r\n";
  }
  static Endpoint endpoint(const Broker& broker) {
    return {broker.endpoint().host, broker.http_port(), broker.endpoint().tls};
  }

  // With a mask of zeros.
  static std::string head(char first, std::size_t size) {
    std::string bytes{first, static_cast<char>(128 + size)};
    unsigned more = 0;
    if (size >= 126) {
      more = size < 65536 ? 2 : 8;
      bytes[1] = more == 2 ? '\xFE' : '\xFF';
    }
    for (unsigned byte = more; byte-- > 0;) bytes += static_cast<char>(size >> (8 * byte));
    return bytes.append(4, '\0');
  }
  static std::string frame(const std::string& payload, char first = kText) {
    return head(first, payload.size()) + payload;
  }

  explicit RawWebSocket(const Broker& broker, const std::string& opening = request())
      : stream_(endpoint(broker), /*receive_buffer=*/64 * kKiB) {
    stream_.send(opening);
    while (!stream_.read_line().starts_with("HTTP/1.1 101 ")) {
    }
    Lines fields;
    while (fields.emplace_back(stream_.read_line()) != "\r") {
    }
    EXPECT_THAT(fields, testing::Contains("Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r"));
  }

  // A whole message, "(pong PAYLOAD)" or "(close CODE)". Passes over pings.
  std::string read() {
    for (std::string message;;) {
      const char first = stream_.read_bytes(1).front();
      std::size_t size = number(stream_.read_bytes(1));
      if (size >= 126) size = number(stream_.read_bytes(size == 126 ? 2 : 8));
      const std::string payload = stream_.read_bytes(size);
      if (first == kPing) continue;
      if (first == kPong) return "(pong " + payload + ")";
      if (first == kClose) return "(close " + std::to_string(number(payload.substr(0, 2))) + ")";
      EXPECT_EQ(first & 0x7F, message.empty() ? kFirstPart : kMiddlePart);
      message += payload;
      if ((first & kLastPart) != 0) return message;
    }
  }
  Lines read_to_end() {
    Lines messages;
    while (!stream_.at_end()) messages.push_back(code(read()));
    return messages;
  }
  std::string ask(const std::string& message) {
    stream_.send(frame(message));
    return read();
  }
  LineClient& stream() { return stream_; }

 private:
  static std::size_t number(const std::string& big_endian) {
    std::size_t value = 0;
    for (const char byte : big_endian) value = value * 256 + static_cast<unsigned char>(byte);
    return value;
  }

  LineClient stream_;
};

}  // namespace holler::test
