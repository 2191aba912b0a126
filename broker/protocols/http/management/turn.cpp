#include "broker/protocols/http/management/turn.h"

#include <cstddef>
#include <utility>

namespace holler::http::management {

struct Turn::Line {
  std::size_t free_places = 0;
  std::list<Turn*> waiting;
};

std::shared_ptr<Turn::Line> Turn::line_of(Kind kind) {
  constexpr std::size_t kListingsAtOnce = 2;
  constexpr std::size_t kGetsAtOnce = 4;
  thread_local const auto kListings = std::make_shared<Line>(Line{kListingsAtOnce});
  thread_local const auto kGets = std::make_shared<Line>(Line{kGetsAtOnce});
  return kind == Kind::kListing ? kListings : kGets;
}

Turn::Turn(Kind kind, net::Loop& loop, std::function<void()> on_start)
    : line_(line_of(kind)),
      waits_at_(line_->waiting.insert(line_->waiting.end(), this)),
      timer_(loop, std::move(on_start)) {
  start_next();
}

Turn::~Turn() {
  if (has_place_) {
    ++line_->free_places;
    start_next();
  } else {
    line_->waiting.erase(waits_at_);
  }
}

void Turn::start_next() {
  if (line_->free_places == 0 || line_->waiting.empty()) return;
  Turn& next = *line_->waiting.front();
  line_->waiting.pop_front();
  --line_->free_places;
  next.has_place_ = true;
  next.timer_.start(core::Duration(0));
}

}  // namespace holler::http::management
