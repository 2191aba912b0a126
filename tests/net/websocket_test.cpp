// Binary messages. Text messages are covered by tests/e2e/websocket_test.cpp and the fuzzer.

#include "broker/net/websocket/websocket.h"

#include <gtest/gtest.h>

#include <string>
#include <string_view>

namespace holler::net {
namespace {

using namespace std::string_literals;

std::string masked_frame(char first_byte, std::string_view payload) {
  constexpr char kMask = 0x5A;
  std::string wire{first_byte, static_cast<char>(0x80 + payload.size())};
  wire.append(4, kMask);
  for (const char byte : payload) wire += static_cast<char>(byte ^ kMask);
  return wire;
}

class BinaryWebSocket : public testing::Test {
 protected:
  core::BlockPool pool;
  std::unique_ptr<Framing> websocket = make_websocket(MessageType::kBinary, 100, {});
};

TEST_F(BinaryWebSocket, PassesAnyBytesAcrossFragmentsAndMessages) {
  const std::string wire = masked_frame('\x02', "a\n\xFF") + masked_frame('\x89', "ping") +
                           masked_frame('\x80', "\0\xC3"s) + masked_frame('\x82', "z");
  std::string bytes;
  for (const char byte : wire) bytes += websocket->unwrap({&byte, 1});
  EXPECT_EQ(bytes, "a\n\xFF\0\xC3z"s);
  EXPECT_FALSE(websocket->has_input_ended());
  EXPECT_EQ(websocket->wrap({}, pool).bytes(), "\x8A\x04ping");
}

TEST_F(BinaryWebSocket, DoesNotCutOutputAtLineEnds) {
  EXPECT_EQ(websocket->best_cut("x\ny"), 3);
  EXPECT_EQ(websocket->wrap("x\ny", pool).bytes(), "\x82\x03x\ny");
}

TEST_F(BinaryWebSocket, ClosesOnATextMessage) {
  EXPECT_EQ(websocket->unwrap(masked_frame('\x81', "hello")), "");
  EXPECT_TRUE(websocket->has_input_ended());
  websocket->end_output();
  EXPECT_EQ(websocket->wrap({}, pool).bytes().substr(2, 2), "\x03\xEB");  // 1003
}

}  // namespace
}  // namespace holler::net
