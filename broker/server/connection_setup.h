#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string_view>

#include "broker/net/proxy/proxy_reader.h"
#include "broker/net/tls/handshakes.h"
#include "broker/server/broker.h"

namespace holler::server {

struct Arrival {
  ConnectionLimit::Slot slot;
  net::Descriptor socket;
};

// Makes a shard's clients out of the sockets that it is dealt.
class ConnectionSetup {
 public:
  explicit ConnectionSetup(Shard& shard);

  void receive(const std::shared_ptr<Arrival>& arrival, const net::TlsContext* tls,
               const session::Protocol& protocol);
  // Closes a connection without a login, on any shard, to make room for another.
  void evict(const ConnectionLimit::Victim& victim);
  void close();
  void report_failure(std::string_view failure);

 private:
  bool comes_from_proxy(const net::Descriptor& socket) const;

  Shard& shard_;
  net::ProxyReader proxy_reader_;
  net::Handshakes handshakes_;
  std::chrono::steady_clock::time_point minute_ends_;
  std::size_t failures_this_minute_ = 0;
};

}  // namespace holler::server
