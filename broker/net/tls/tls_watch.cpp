#include "broker/net/tls/tls_watch.h"

#include <fmt/format.h>

#include <condition_variable>

#include <mutex>
#include <utility>

namespace holler::net {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{1000};
// A renewal writes several files, so they are read only after this long without a change.
constexpr std::chrono::milliseconds kSettlingTime{200};

}  // namespace

TlsWatch::TlsWatch(TlsContext& tls, Report inform, Report warn)
    : tls_(tls),
      inform_(std::move(inform)),
      warn_(std::move(warn)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void TlsWatch::run(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  TlsContext::Stamps seen;
  while (!stop.stop_requested()) {
    const TlsContext::Stamps now = tls_.stamps();
    const bool has_settled = std::exchange(seen, now) == now;
    if (has_settled) renew();
    report_expiry();
    stopped.wait_for(lock, stop, has_settled ? kWatchInterval : kSettlingTime,
                     [] { return false; });
  }
}

void TlsWatch::renew() {
  const auto [identity, error] = tls_.renew();
  if (!error.empty()) warn_("the TLS files have changed, but the old ones stay in force: " + error);
  if (!identity) return;
  for (const std::string& warning : identity->warnings) warn_(warning);
  inform_(fmt::format("the TLS files have changed; now serving {}, valid until {}",
                      identity->subject, format_date(identity->expiry)));
}

void TlsWatch::report_expiry() {
  const Identity identity = tls_.identity();
  // In seconds, because nanoseconds do not reach the year 9999.
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (now < identity.expiry || std::exchange(reported_expiry_, identity.expiry) == identity.expiry)
    return;
  warn_(fmt::format(
      "the TLS certificate {} expired on {}; clients will refuse it until it is renewed",
      identity.first_to_expire, format_date(identity.expiry)));
}

}  // namespace holler::net
