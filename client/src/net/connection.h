#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "client/src/net/socket.h"
#include "proto/codec.h"
#include "proto/splitter.h"

namespace holler::detail {

// Frames to and from one broker: the handshake, the framing and the heartbeats. Every method throws
// Error when the connection has ended, with the broker's reason if it gave one.
class Connection {
 public:
  // Returns once the broker's Welcome has arrived.
  Connection(EventLoop& loop, const Url& url, const Address& address, const Options& options,
             Deadline deadline);

  const v1::Welcome& welcome() const { return welcome_; }
  const std::string& url() const { return url_; }
  // When the token that it logged in with ends, if it used one.
  std::optional<Deadline> token_end() const { return token_end_; }

  void send(std::string_view frames);
  void send(const v1::ClientFrame& frame);
  // Takes in what the loop has read, and sees to the heartbeats. Call it after each wait of the
  // loop, which must end by next_poll().
  void poll();
  Deadline next_poll() const;
  // The next of the frames that have arrived, or null. Valid until the next call.
  v1::ServerFrame* next_frame();
  // The size of that frame on the wire.
  std::size_t frame_size() const { return frame_size_; }

 private:
  static constexpr std::size_t kLargestWelcome = 16 * 1024;

  void send_hello(const Options& options);
  void await_welcome(Deadline deadline, Duration patience);
  void read();

  EventLoop& loop_;
  const std::string url_;
  Socket socket_;
  wire::Splitter splitter_;
  std::string_view input_;
  v1::ServerFrame frame_;
  std::size_t frame_size_ = 0;
  std::size_t max_frame_ = kLargestWelcome;
  v1::Welcome welcome_;
  std::optional<Deadline> token_end_;
  Deadline received_at_;
  Deadline sent_at_;
};

// The receive window in Hello. 0 would turn flow control off; Window frames grant the real amount.
constexpr std::uint32_t kInitialWindow = 1;

}  // namespace holler::detail
