#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string_view>
#include <thread>

#include "broker/net/tls/tls.h"

namespace holler::net {

// A thread that renews a TlsContext when its files change, and reports when its certificate
// expires.
class TlsWatch {
 public:
  using Report = std::function<void(std::string_view)>;

  TlsWatch(TlsContext& tls, Report inform, Report warn);

 private:
  void run(const std::stop_token& stop);
  void renew();
  void report_expiry();

  TlsContext& tls_;
  const Report inform_;
  const Report warn_;

  std::chrono::sys_seconds reported_expiry_;
  std::jthread thread_;  // Last, so that it ends before what it uses.
};

}  // namespace holler::net
