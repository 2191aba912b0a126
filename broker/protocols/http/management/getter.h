#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "broker/net/events.h"
#include "broker/protocols/http/management/api_call.h"
#include "broker/protocols/http/management/codec/messages.h"

namespace holler::http::management {

// Runs POST /api/queues/VHOST/NAME/get. It holds the messages while it responds, and removes them
// only once the client's side has received them. If the client goes before that, they go back.
class Getter {
 public:
  // No claim on the same connection counts this far.
  static constexpr core::Tag kTag = std::numeric_limits<std::int32_t>::max();

  // `timeout` is how long the client may take nothing of the response.
  Getter(ApiCall& call, core::Duration timeout);
  void start() {
    call_->in_turn(Turn::Kind::kGet, [this] { fetch(); });
  }
  void stop() { timer_.stop(); }
  std::size_t on_job(const engine::JobDelivery& job);

 private:
  using Clock = std::chrono::steady_clock;

  void fetch();
  void on_fetched(const engine::Answer& answer, std::size_t held_before);
  void respond();
  void give_back(std::function<void()> then);
  Response take_response();
  void refuse(const core::Error& error);
  void release();
  void settle_once_received();

  const std::shared_ptr<ApiCall> call_;
  session::SessionContext& context_;
  const GetOptions options_;
  const core::Duration timeout_;
  std::vector<engine::DeliveryId> held_;
  std::string messages_ = "[";  // A JSON array without its end.
  bool is_memory_full_ = false;
  std::uint64_t bytes_taken_ = 0;
  Clock::time_point last_progress_;
  net::Timer timer_;
};

}  // namespace holler::http::management
