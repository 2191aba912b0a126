#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "broker/net/events.h"

namespace holler::http::management {

// A place among the few calls that may gather a large response on this thread at one time. The
// others wait, in the order in which they came. Destroying it frees the place, or ends the wait.
class Turn {
 public:
  // Each kind has its own places, so that a crowd of one does not hold up the other.
  enum class Kind : std::uint8_t { kListing, kGet };

  // `on_start` is called in a later loop iteration, so that other clients are served in between.
  Turn(Kind kind, net::Loop& loop, std::function<void()> on_start);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  struct Line;
  static std::shared_ptr<Line> line_of(Kind kind);
  void start_next();

  const std::shared_ptr<Line> line_;  // Shared, because a connection may outlive its thread.
  std::list<Turn*>::iterator waits_at_;
  bool has_place_ = false;
  net::Timer timer_;
};

}  // namespace holler::http::management
