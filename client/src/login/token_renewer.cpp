#include "client/src/login/token_renewer.h"

#include <algorithm>
#include <utility>

#include "client/src/errors.h"

namespace holler::detail {
namespace {

constexpr Duration kShortestDelay{100};

}  // namespace

void TokenRenewer::on_connected(std::optional<Deadline> token_end) {
  call_.reset();
  ++awaited_id_;
  last_reported_.clear();
  token_end_ = token_end.value_or(Deadline::max());
  ask_at_ = Deadline::max();
  if (token_end && source_.exists()) schedule(kForever);
}

void TokenRenewer::on_moved(std::optional<Deadline> token_end) {
  on_connected(token_end ? std::optional(std::min(*token_end, token_end_)) : std::nullopt);
}

// Halving also suits a source that returns the same token until shortly before it ends.
void TokenRenewer::schedule(Duration longest_delay) {
  const auto half = std::chrono::floor<Duration>((token_end_ - Clock::now()) / 2);
  ask_at_ = deadline_after(std::max(std::min(half, longest_delay), kShortestDelay));
}

std::optional<v1::ClientFrame> TokenRenewer::step() {
  if (ask_at_ != Deadline::max() && Clock::now() >= ask_at_) {
    ask_at_ = Deadline::max();
    if (const auto failure = catch_error([&] { call_ = source_.ask(); })) fail(*failure);
  }
  if (!call_ || !call_->is_done) return std::nullopt;
  const auto call = std::exchange(call_, nullptr);
  if (call->failure) {
    fail(*call->failure);
    return std::nullopt;
  }
  v1::ClientFrame frame;
  frame.mutable_renew_token()->set_id(awaited_id_);
  frame.mutable_renew_token()->set_token(call->token);
  return frame;
}

void TokenRenewer::on_result(const v1::Result& result) {
  if (result.id() != awaited_id_) return;  // It is from an earlier connection.
  if (result.has_error()) {
    fail(to_error(result.error()));
    return;
  }
  last_reported_.clear();
  token_end_ = deadline_after(from_wire_milliseconds(result.number()));
  schedule(kForever);
}

void TokenRenewer::fail(const Error& cause) {
  schedule(longest_retry_delay_);
  if (std::exchange(last_reported_, cause.what()) == cause.what()) return;
  callbacks_.post(Error(cause.code(), "the token was not renewed: " + std::string(cause.text())));
}

}  // namespace holler::detail
