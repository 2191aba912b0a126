#include "broker/store/postgres/client/server_clock.h"

#include <algorithm>

namespace holler::postgres {
namespace {

// Smaller differences are measurement noise.
constexpr core::Duration kMinSkew{25};
// A reading lasts for this many round trips, so that a busy broker spends little time asking.
constexpr int kRoundTripsPerReading = 20;

core::Duration in_milliseconds(ServerClock::Steady::time_point time) {
  return std::chrono::round<core::Duration>(time.time_since_epoch());
}

}  // namespace

void ServerClock::set_own_time(core::Time now) {
  const core::Duration offset = now.time_since_epoch() - in_milliseconds(Steady::now());
  if (own_offset_ && std::chrono::abs(offset - *own_offset_) < kMinSkew) return;
  own_offset_ = offset;
  next_reading_ = {};  // After a suspend, the server's offset has changed too.
}

void ServerClock::add_reading(Steady::time_point asked, core::Duration since_1970) {
  const Steady::time_point answered = Steady::now();
  round_trip_ = std::min(round_trip_, answered - asked);
  next_reading_ = answered + kRoundTripsPerReading * round_trip_;
  // The server looked at its clock between the question and the answer. So a slow answer leaves a
  // good estimate alone, and still corrects one that is far off.
  const core::Duration least = since_1970 - in_milliseconds(answered);
  const core::Duration most = since_1970 - in_milliseconds(asked);
  const core::Duration own = own_offset_.value_or(least);
  server_offset_ = std::clamp(server_offset_.value_or(own), least, most);
  const core::Duration skew = *server_offset_ - own;
  if (std::chrono::abs(skew - skew_) >= kMinSkew) skew_ = skew;
}

}  // namespace holler::postgres
