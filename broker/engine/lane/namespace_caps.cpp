#include "broker/engine/lane/namespace_caps.h"

#include <fmt/format.h>
#include <algorithm>
#include <chrono>
#include <string>

#include "broker/core/text/text.h"

namespace holler::engine {
namespace {

constexpr std::size_t kShareForReplacing = 8;
constexpr std::size_t kStoreGrowthForReplacing = 256 * core::kKiB;

std::size_t headroom_after(Duration wait, std::size_t limit) {
  return wait < kWaitForSpareRoom ? std::min(core::kMiB, limit / 8) : 0;
}

// A cap may have been lifted meanwhile.
bool can_never_fit(const Shortage& shortage) {
  const std::size_t cap = cap_of(*shortage.capped, *shortage.lane);
  return cap != 0 && shortage.bytes > cap;
}

}  // namespace

bool has_room_for(const Shortage& wanted) {
  BufferedStore& store = wanted.lane->store;
  if (wanted.capped == nullptr) {
    return (wanted.replaces &&
            store.growth_while_full() + wanted.bytes <= kStoreGrowthForReplacing) ||
           store.has_room(wanted.bytes);
  }
  const std::size_t cap = cap_of(*wanted.capped, *wanted.lane);
  if (cap == 0) return true;
  const std::size_t used = store.bytes_in(wanted.capped->index);
  const std::size_t full_level = store.full_level(*wanted.capped, cap, used);
  return used + wanted.bytes <= (wanted.replaces ? full_level + (cap / kShareForReplacing) : cap);
}

bool is_over(const Shortage& shortage, Duration wait, std::size_t memory_limit) {
  if (shortage.capped != nullptr && can_never_fit(shortage)) return true;
  Shortage with_headroom = shortage;
  with_headroom.bytes += headroom_after(
      wait, shortage.capped != nullptr ? cap_of(*shortage.capped, *shortage.lane) : memory_limit);
  return has_room_for(with_headroom);
}

Obstacle at_cap(const Shortage& shortage) {
  const bool is_disk = shortage.lane->is_durable;
  const std::string_view key = is_disk ? "max_disk" : "max_memory";
  shortage.capped->report_cap_reached(key);
  const std::string name = core::quote(shortage.capped->name);
  const std::string cap =
      fmt::format("{} of {}", key, core::format_size(cap_of(*shortage.capped, *shortage.lane)));
  if (can_never_fit(shortage)) {
    return {
        Error{ErrorCode::kTooLong,
              fmt::format("this is too large for the namespace {}, which has a {}", name, cap)}};
  }
  return {Error{is_disk ? ErrorCode::kStorage : ErrorCode::kQueueFull,
                fmt::format("the namespace {} has reached its {}; finish or purge some jobs{}",
                            name, cap, is_disk ? ", or keep less history" : "")},
          shortage};
}

void SizeReporter::run() {
  if (std::chrono::abs(lane_.now - last_run_) < Lane::kTidyInterval) return;
  last_run_ = lane_.now;
  if (lane_.store.failure()) return;
  for (core::Namespace* ns : namespaces_.all()) {
    (lane_.is_durable ? ns->disk_bytes : ns->memory_bytes) =
        cap_of(*ns, lane_) == 0 ? 0 : lane_.store.bytes_in(ns->index);
  }
}

}  // namespace holler::engine
