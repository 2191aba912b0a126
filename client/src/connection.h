#pragma once

#include <string>
#include <string_view>

#include "client/src/socket.h"
#include "proto/codec.h"
#include "proto/splitter.h"

namespace holler::detail {

// Frames to and from one broker: the handshake, the framing and the heartbeats. Every method throws
// Error when the connection has ended, with the broker's reason if it gave one.
class Connection {
 public:
  // Returns once the broker has welcomed the client.
  Connection(Loop& loop, const Url& url, const Address& address, const Options& options);

  const v1::Welcome& welcome() const { return welcome_; }

  void send(std::string_view frames);
  // Waits until there may be something to do.
  void wait();
  // The next of the frames that have arrived, or null. Valid until the next call.
  v1::ServerFrame* next_frame();
  // The size of that frame on the wire.
  std::size_t frame_size() const { return frame_size_; }

 private:
  Connection(Loop& loop, const Url& url, const Address& address, const Options& options,
             Deadline deadline);
  void say_hello(const Options& options);
  void await_welcome(Deadline deadline);
  void read();

  Loop& loop_;
  Socket socket_;
  wire::Splitter splitter_;
  std::string_view input_;
  v1::ServerFrame frame_;
  std::size_t frame_size_ = 0;
  std::size_t max_frame_;
  v1::Welcome welcome_;
  Deadline heard_at_;
  Deadline spoke_at_;
};

// The window that Hello opens. It is the least that is not "no window"; Window frames follow.
constexpr std::uint32_t kFirstWindow = 1;

inline Error to_error(const v1::Error& error) { return {error.code(), error.text()}; }

}  // namespace holler::detail
