#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "holler/v1/frames.pb.h"
#include "tests/support/broker.h"
#include "tests/support/line_client.h"

namespace holler::test {

// A ClientFrame from protobuf's text format.
v1::ClientFrame client_frame(const std::string& text);
// With its size in front.
std::string delimited(std::string_view body);
// In protobuf's text format, on one line. Its own debug strings differ between releases.
std::string as_text(const google::protobuf::Message& message);
// The same, without the errors' prose, which is no part of the protocol.
std::string describe(v1::ServerFrame frame);

// A blocking client of the frame protocol. Every wait throws after kWaitTimeout. It counts credit
// but does not obey it, and grants no window by itself.
class FrameClient {
 public:
  // Says Hello, with `options` as more fields in text format, and reads the Welcome.
  explicit FrameClient(const Broker& broker, const std::string& options = "");
  // Has said nothing yet.
  explicit FrameClient(const Endpoint& endpoint);

  void send(const v1::ClientFrame& frame);
  void send(const std::string& text) { send(client_frame(text)); }
  // Reads Credit until there is some; any other frame throws.
  void await_credit();

  // The next frame but Credit, or nothing once the broker has closed between two frames.
  std::optional<v1::ServerFrame> next();
  v1::ServerFrame read();
  // These return what describe() does.
  std::string ask(const std::string& text);
  Lines read_to_end();
  // Has one exchange with the broker, and returns the frames before its answer.
  Lines sync();
  // Throws unless the next frame confirms it.
  void subscribe(std::uint32_t number, const std::string& pattern);

  [[nodiscard]] const v1::Welcome& welcome() const { return welcome_; }
  [[nodiscard]] std::int64_t credit() const { return credit_; }
  // Of the frame last read, with its prefix.
  [[nodiscard]] std::size_t last_size() const { return last_size_; }
  LineClient& stream() { return stream_; }

 private:
  v1::ServerFrame read_any();

  LineClient stream_;
  v1::Welcome welcome_;
  std::int64_t credit_ = 0;
  std::size_t last_size_ = 0;
};

inline Endpoint frame_endpoint(const Broker& broker) {
  return {broker.endpoint().host, broker.frame_port(), broker.endpoint().tls};
}

}  // namespace holler::test
