#include "client/src/send/send_queue.h"

#include <unordered_map>

#include "client/src/errors.h"
#include "client/src/login/namespace.h"
#include "client/src/validation.h"
#include "proto/codec.h"

namespace holler::detail {
namespace {
// With this many frames unanswered, the next keeps filling until a Result comes, as in Nagle's
// algorithm. A single message is sent at once, and a stream does not cost a system call each.
constexpr std::size_t kMaxEagerFrames = 4;
// The broker remembers a message id for ten minutes. One of those is left as a margin.
constexpr Duration kResendWithin = std::chrono::minutes(9);
// About how much memory a future takes.
constexpr std::size_t kFutureCost = 256;

using Kind = PendingFrame::Kind;

Error stale_job_error() {
  return {Error::kNoJob,
          "the connection that brought it has ended, so the broker has taken it back"};
}

Error lowered_limit_error() {
  return {Error::kTooLong, "the broker has come back with a lower limit on payloads"};
}

Error unknown_outcome(std::string_view why) {
  return {Error::kUnknown,
          "sent, but the connection ended before the answer (" + std::string(why) + ")"};
}

// Completes the futures that no refusal has.
void confirm(const PendingFrame& frame, const v1::Result& result) {
  std::unordered_map<std::uint32_t, PublishOutcome> outcomes;
  for (const v1::Outcome& each : result.outcomes())
    outcomes[each.index()] = {each.queues(), each.seq(), each.duplicate()};
  for (const auto& [index, state] : frame.confirmations) {
    state->wants_outcome() ? state->complete(outcomes[index]) : state->complete({});
  }
}

// Every kind of query has an `id` field.
void set_query_id(v1::ClientFrame& frame, std::uint64_t id) {
  auto& query = *v1::ClientFrame::GetReflection()->MutableMessage(
      &frame, v1::ClientFrame::descriptor()->FindFieldByNumber(frame.kind_case()));
  query.GetReflection()->SetUInt64(&query, query.GetDescriptor()->FindFieldByName("id"), id);
}

}  // namespace

bool SendQueue::add_message(std::string_view topic, std::string_view payload,
                            const PublishOptions& options,
                            std::shared_ptr<FutureState> confirmation) {
  const auto kind = options.id.empty() ? Kind::kPublish : Kind::kIdempotentPublish;
  if (open_publish_ != nullptr &&
      (open_publish_->kind != kind || !encoder_.has_room(payload, options, limits_.max_values()))) {
    seal_publish();
  }
  const std::size_t size_before = encoder_.size();
  const bool wants_outcome = confirmation && confirmation->wants_outcome();
  if (!encoder_.continues_batch(topic, options, wants_outcome)) {
    check_topic(topic);
    if (!options.reply_topic.empty()) check_topic(options.reply_topic);
    check_headers(options.headers, limits_.max_headers());
    check_queue_options(options);
    encoder_.start_batch(topic, options, wants_outcome);
  }
  encoder_.add(payload);

  const bool opens_frame = open_publish_ == nullptr;
  if (opens_frame) {
    open_publish_ = &pending_[++newest_id_];
    open_publish_->id = newest_id_;
    open_publish_->kind = kind;
  }
  const std::size_t cost = encoder_.size() - size_before + (confirmation ? kFutureCost : 0);
  open_publish_->cost += cost;
  buffered_bytes_ += cost;
  open_publish_->add(std::move(confirmation));
  return opens_frame;
}

bool SendQueue::add_settlement(const JobRef& job, const Settlement& settlement,
                               std::shared_ptr<FutureState> confirmation) {
  const bool is_final = settlement.kind == v1::Settle::ACK || settlement.kind == v1::Settle::DEAD;
  const bool ends_hold = settlement.kind != v1::Settle::TOUCH;
  if (!can_settle(job)) {
    if (ends_hold) job.count_as_settled();
    if (!is_final) return false;  // The broker has requeued the job, so nothing is lost.
    PendingFrame stale{.kind = Kind::kSettle, .id = newest_id_};
    stale.add(std::move(confirmation));
    failures_.fail(stale, stale_job_error());
    return false;
  }
  SettleBatcher& batcher = is_final ? ordered_settlements_ : urgent_settlements_;
  const bool is_first = batcher.empty();
  PendingFrame& frame = batcher.add(job, settlement);
  frame.add(std::move(confirmation));
  if (is_final && job.lease) {
    if (!frame.while_unsent) frame.while_unsent = std::make_shared<char>();
    job.lease->renew_until_sent(frame.while_unsent);
  }
  if (ends_hold) job.count_as_settled();
  // Each job of an old connection makes room for one on the new.
  return is_first || job.connection == old_connection_;
}

std::uint64_t SendQueue::add_call(v1::ClientFrame frame, Deadline send_by,
                                  std::shared_ptr<FutureState> state) {
  seal_all();
  const std::size_t cost = frame.ByteSizeLong() + kFutureCost;
  calls_.emplace(++newest_id_, Call{std::move(frame), cost, send_by, std::move(state)});
  buffered_bytes_ += cost;
  return newest_id_;
}

void SendQueue::add_source(FrameSource source) {
  seal_all();
  sources_.emplace(++newest_id_, std::move(source));
}

bool SendQueue::seal_all() {
  if (open_publish_ == nullptr && ordered_settlements_.empty()) return false;
  seal_publish();
  seal_settlements();
  return true;
}

void SendQueue::seal_publish() {
  if (open_publish_ == nullptr) return;
  open_publish_->bytes = encoder_.finish(open_publish_->id);
  open_publish_ = nullptr;
}

void SendQueue::seal_settlements() {
  if (ordered_settlements_.empty()) return;
  seal_publish();
  for (SettleBatcher::Group& group : ordered_settlements_.take()) {
    group.pending.id = ++newest_id_;
    group.encode(newest_id_, group.pending.bytes);
    pending_.emplace(newest_id_, std::move(group.pending));
    ++pending_settle_frames_;
  }
}

void SendQueue::on_connected(const std::string& url, const v1::Welcome& welcome,
                             std::uint64_t connection) {
  connection_number_ = connection;
  has_temporary_queue_ = is_paused_ = false;
  credit_ = welcome.credit();
  limits_ = welcome.limits();
  broker_ = {.url = url,
             .release = welcome.release(),
             .max_payload = limits_.max_payload(),
             .max_headers = limits_.max_headers(),
             .max_subscriptions = limits_.max_subscriptions(),
             .namespace_name = namespace_of(welcome)};
}

std::uint64_t SendQueue::prepare_to_send() {
  if (pending_settle_frames_ < kMaxEagerFrames) seal_settlements();
  return newest_id_;
}

void SendQueue::take_frames(std::uint64_t last_id, std::string& out) {
  urgent_settlements_.take_frames(connection_number_, out);
  const std::pair before(sent_id_, resends_.size());
  for (const bool resent = take_resends(out); resent && sent_id_ < last_id; ++sent_id_) {
    const std::uint64_t id = sent_id_ + 1;
    if (const auto frame = pending_.find(id); frame != pending_.end()) {
      if (is_paused_ && frame->second.kind != Kind::kSettle) break;
      if (!take_pending(frame->second, out)) break;
    } else if (const auto call = calls_.find(id); call != calls_.end()) {
      if (is_paused_ || !take_call(id, call->second, out)) break;
    } else if (sources_.contains(id)) {
      if (is_paused_) break;
      sources_.extract(id).mapped()(out);
    }
  }
  if (before != std::pair(sent_id_, resends_.size())) has_progressed_ = true;
}

bool SendQueue::take_resends(std::string& out) {
  for (; !resends_.empty(); resends_.pop_front()) {
    PendingFrame& frame = pending_.at(resends_.front());
    const auto age = std::chrono::system_clock::now() - *frame.first_sent;
    if (age > kResendWithin || frame.bytes.size() > limits_.max_frame()) {
      fail(frame, unknown_outcome("it can no longer be repeated safely"));
    } else if (!take_pending(frame, out)) {
      return false;
    }
  }
  return true;
}

bool SendQueue::take_settlement(PendingFrame& frame, std::string& out) {
  const bool is_old = frame.connection == old_connection_;
  // On another connection it could overtake the publishes before it.
  if (is_old && publishes_in_flight_ > 0) return false;
  (is_old ? old_frames_ : out) += std::exchange(frame.bytes, {});
  frame.while_unsent.reset();
  return true;
}

bool SendQueue::take_pending(PendingFrame& frame, std::string& out) {
  if (frame.kind == Kind::kSettle) return take_settlement(frame, out);
  if (credit_ <= 0) return false;
  if (&frame == open_publish_) {
    if (publishes_in_flight_ >= kMaxEagerFrames) return false;
    seal_publish();
  }
  if (frame.bytes.size() > limits_.max_frame()) {
    fail(frame, lowered_limit_error());
    return true;
  }
  out += frame.bytes;
  credit_ -= static_cast<std::int64_t>(frame.bytes.size());
  ++publishes_in_flight_;
  if (frame.kind == Kind::kIdempotentPublish) {
    if (!frame.first_sent) frame.first_sent = std::chrono::system_clock::now();
  } else {
    std::string().swap(frame.bytes);
    buffered_bytes_ -= std::exchange(frame.cost, 0);
  }
  return true;
}

bool SendQueue::take_call(std::uint64_t id, Call& call, std::string& out) {
  if (call.frame.has_request() && credit_ <= 0) return false;
  buffered_bytes_ -= call.cost;
  v1::ClientFrame frame = std::move(call.frame);
  const auto left = std::chrono::ceil<Duration>(call.send_by - Clock::now());
  if (left <= Duration::zero() || call.cost > limits_.max_frame()) {
    call.state->complete(left <= Duration::zero() ? unsent_error() : lowered_limit_error());
    calls_.erase(id);
    return true;
  }

  if (frame.has_request()) {
    frame.mutable_request()->set_id(id);
    frame.mutable_request()->set_timeout_ms(static_cast<std::uint32_t>(left.count()));
  } else {
    set_query_id(frame, id);
    const v1::QueueSettings& declared = frame.declare_queue().settings();
    has_temporary_queue_ |= declared.temporary();
  }
  const std::size_t start = out.size();
  wire::append_frame(frame, out);
  if (frame.has_request()) {
    credit_ -= static_cast<std::int64_t>(out.size() - start);
  } else {
    call.frame = std::move(frame);
  }
  return true;
}

SendQueue::AnsweredCall SendQueue::on_result(const v1::Result& result) {
  if (result.id() > sent_id_ || (!resends_.empty() && result.id() >= resends_.front())) return {};
  if (const auto call = calls_.extract(result.id())) {
    return {std::move(call.mapped().state), std::move(call.mapped().frame)};
  }
  const auto entry = pending_.find(result.id());
  if (entry == pending_.end()) return {};
  const PendingFrame& frame = entry->second;
  if (frame.kind != Kind::kSettle) --publishes_in_flight_;
  if (result.has_error()) failures_.fail(frame, to_error(result.error()));
  for (const v1::Refusal& refusal : result.refusals()) {
    failures_.fail(frame, refusal.first(), refusal.count(), to_error(refusal.error()));
  }
  confirm(frame, result);
  remove(frame);
  return {};
}

void SendQueue::on_connection_lost() {
  connection_number_ = old_connection_ = 0;
  old_frames_.clear();
  urgent_settlements_.take();
  seal_settlements();
}

void SendQueue::on_disconnected(const Error& reason) {
  const Error unknown = unknown_outcome(reason.what());
  resends_.clear();
  for (auto next = pending_.begin(); next != pending_.end();) {
    PendingFrame& frame = (next++)->second;
    if (frame.id > sent_id_) {
      if (frame.kind == Kind::kSettle) fail(frame, stale_job_error());
    } else if (frame.kind == Kind::kIdempotentPublish) {
      resends_.push_back(frame.id);
    } else {
      fail(frame, unknown);
    }
  }
  fail_calls(sent_id_, unknown);
  publishes_in_flight_ = 0;
  has_progressed_ = true;
}

void SendQueue::on_closed(const Error& reason) {
  seal_publish();
  const Error unsent(reason.code(), "never sent, because " + std::string(reason.text()));
  while (!pending_.empty()) {
    PendingFrame& frame = pending_.begin()->second;
    fail(frame, frame.id <= sent_id_ ? unknown_outcome(reason.what()) : unsent);
  }
  fail_calls(newest_id_, unsent);
  sources_.clear();
  resends_.clear();
  sent_id_ = newest_id_;
  has_progressed_ = true;
}

void SendQueue::on_moved(const std::string& url, const v1::Welcome& welcome,
                         std::uint64_t connection) {
  old_connection_ = connection_number_;
  last_old_id_ = sent_id_;
  on_connected(url, welcome, connection);
}

void SendQueue::take_old_frames(std::string& out) {
  urgent_settlements_.take_frames(old_connection_, out);
  out += std::exchange(old_frames_, {});
}

bool SendQueue::needs_old_connection() const {
  const auto is_old = [&](const auto& each) { return each.second.connection == old_connection_; };
  return (!calls_.empty() && calls_.begin()->first <= last_old_id_) ||
         ordered_settlements_.has_jobs_of(old_connection_) ||
         urgent_settlements_.has_jobs_of(old_connection_) || std::ranges::any_of(pending_, is_old);
}

void SendQueue::on_old_connection_ended(const Error& reason) {
  if (ordered_settlements_.has_jobs_of(old_connection_)) seal_settlements();
  urgent_settlements_.discard(old_connection_);
  old_frames_.clear();
  const Error unknown = unknown_outcome(reason.what());
  for (auto next = pending_.begin(); next != pending_.end();) {
    PendingFrame& frame = (next++)->second;
    if (frame.connection != old_connection_) continue;
    fail(frame, frame.id > sent_id_ ? stale_job_error() : unknown);
  }
  fail_calls(last_old_id_, unknown);
  old_connection_ = 0;
}

void SendQueue::fail(PendingFrame& frame, const Error& error) {
  failures_.fail(frame, error);
  remove(frame);
}

void SendQueue::remove(const PendingFrame& frame) {
  has_progressed_ = true;
  buffered_bytes_ -= frame.cost;
  if (frame.kind == Kind::kSettle) --pending_settle_frames_;
  pending_.erase(std::uint64_t{frame.id});
}

void SendQueue::fail_calls(std::uint64_t last_id, const Error& error) {
  while (!calls_.empty() && calls_.begin()->first <= last_id) {
    calls_.extract(calls_.begin()).mapped().state->complete(error);
  }
}

}  // namespace holler::detail
