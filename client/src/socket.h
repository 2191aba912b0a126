#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "client/src/resolver.h"

struct bufferevent;

namespace holler::detail {

// A TCP connection. Events only leave marks, which its owner acts on between turns of the loop, so
// no exception ever has to cross libevent.
class Socket {
 public:
  // Returns connected, or throws.
  Socket(Loop& loop, const Address& address, Deadline deadline);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  void send(std::string_view bytes);
  // What came in the last turn of the loop, valid until the next call. Throws `disconnected` after
  // the last bytes of a connection that has ended.
  std::string_view receive();

 private:
  void on_event(short what);

  Owned<bufferevent> stream_;
  std::unique_ptr<char[]> input_;
  bool connected_ = false;
  std::optional<int> end_;  // An errno, or 0 if the peer closed.
};

}  // namespace holler::detail
