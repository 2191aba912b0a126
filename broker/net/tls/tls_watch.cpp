#include "broker/net/tls/tls_watch.h"

#include <fmt/format.h>

#include <condition_variable>

#include <chrono>
#include <mutex>
#include <stop_token>
#include <utility>

namespace holler::net {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{1000};
// A renewal writes several files, so they are read only after this long without a change.
constexpr std::chrono::milliseconds kSettlingTime{200};

void renew_and_log(TlsContext& tls, const LogFunction& inform, const LogFunction& warn) {
  const auto [identity, error] = tls.renew();
  if (!error.empty()) warn("the TLS files have changed, but the old ones stay in force: " + error);
  if (!identity) return;
  for (const std::string& warning : identity->warnings) warn(warning);
  inform(fmt::format("the TLS files have changed; now serving {}, valid until {}",
                     identity->subject, format_date(identity->expiry)));
}

// `reported` is the expiry of the last warning, which is not repeated.
void warn_if_expired(const Identity& identity, std::chrono::sys_seconds& reported,
                     const LogFunction& warn) {
  // In seconds, because nanoseconds do not reach the year 9999.
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (now < identity.expiry || std::exchange(reported, identity.expiry) == identity.expiry) return;
  warn(fmt::format(
      "the TLS certificate {} expired on {}; clients will refuse it until it is renewed",
      identity.first_to_expire, format_date(identity.expiry)));
}

}  // namespace

std::jthread watch_tls_files(TlsContext& tls, LogFunction inform, LogFunction warn) {
  return std::jthread(
      [&tls, inform = std::move(inform), warn = std::move(warn)](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any stopped;
        TlsContext::Stamps previous;
        std::chrono::sys_seconds reported_expiry;
        while (!stop.stop_requested()) {
          const TlsContext::Stamps stamps = tls.stamps();
          const bool has_settled = std::exchange(previous, stamps) == stamps;
          if (has_settled) renew_and_log(tls, inform, warn);
          warn_if_expired(tls.identity(), reported_expiry, warn);
          stopped.wait_for(lock, stop, has_settled ? kWatchInterval : kSettlingTime,
                           [] { return false; });
        }
      });
}

}  // namespace holler::net
