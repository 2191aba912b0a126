#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "client/src/resolver.h"
#include "holler/options.h"

struct bufferevent;

namespace holler::detail {

// A TCP connection, perhaps with TLS. Events only leave marks, which its owner acts on between
// turns of the loop, so no exception ever has to cross libevent.
class Socket {
 public:
  // Returns connected, or throws.
  Socket(Loop& loop, const Address& address, Deadline deadline);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // Before anything is sent. Returns once the peer has proved that it is `host`, or throws.
  void start_tls(Loop& loop, const TlsOptions& options, const std::string& host, Deadline deadline);

  void send(std::string_view bytes);
  // What came in the last turn of the loop, valid until the next call. Throws `disconnected` or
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
  bool tls_ = false;
  std::optional<int> end_;  // An errno, or 0 if the peer closed.
};

}  // namespace holler::detail
