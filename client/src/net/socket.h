#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "client/src/net/resolver.h"
#include "holler/options.h"

struct bufferevent;

namespace holler::detail {

// A TCP connection, with or without TLS, used by the I/O thread. libevent's callbacks only set
// flags, which are acted on between loop iterations, so no exception unwinds through libevent.
class Socket {
 public:
  // Returns connected, or throws.
  Socket(EventLoop& loop, const Address& address, Deadline deadline);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // Before anything is sent. Returns once the peer has proved that it is `host`, or throws.
  void start_tls(EventLoop& loop, const TlsOptions& options, const std::string& host,
                 Deadline deadline);

  void send(std::string_view bytes);
  // The bytes from the last loop iteration, valid until the next call. Throws `disconnected` or
  // `tls` after the last bytes of a connection that has ended.
  std::string_view receive();

 private:
  void watch_stream();
  void on_event(short what);
  void throw_tls_failure() const;

  Owned<bufferevent> stream_;
  std::unique_ptr<char[]> input_;
  bool connected_ = false;
  unsigned long tls_alert_ = 0;
  bool uses_tls_ = false;
  std::optional<int> end_errno_;  // Set once it has ended; 0 if the peer closed.
};

}  // namespace holler::detail
