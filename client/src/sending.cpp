// The part of Outbox that the I/O thread runs.

#include "client/src/connection.h"
#include "client/src/outbox.h"

namespace holler::detail {
namespace {

// With this many parcels unconfirmed, the next is left to fill until a Result comes. A lone message
// leaves at once, and a stream cannot turn into a system call for each message.
constexpr std::size_t kEagerParcels = 4;
// The broker remembers an id for ten minutes. One is left for the way there.
constexpr Duration kRepeatWithin = std::chrono::minutes(9);

Answer answer_in(v1::Result& result) {
  if (result.has_error()) return to_error(result.error());
  if (result.has_reply()) return Cursor(*result.mutable_reply()).message();
  return std::make_shared<v1::Result>(std::move(result));
}

Error outgrown() {
  return {Error::kTooLong, "the broker has come back with a lower limit on payloads"};
}

Error unanswered(std::string_view why) {
  return {Error::kUnknown,
          "sent, but the connection ended before the answer (" + std::string(why) + ")"};
}

void set_id(v1::ClientFrame& frame, std::uint64_t id) {
  if (frame.has_request()) frame.mutable_request()->set_id(id);
  if (frame.has_list_topics()) frame.mutable_list_topics()->set_id(id);
  if (frame.has_get_stats()) frame.mutable_get_stats()->set_id(id);
  if (frame.has_declare_queue()) frame.mutable_declare_queue()->set_id(id);
  if (frame.has_manage_queue()) frame.mutable_manage_queue()->set_id(id);
  if (frame.has_list_queues()) frame.mutable_list_queues()->set_id(id);
  if (frame.has_keep()) frame.mutable_keep()->set_id(id);
  if (frame.has_forget()) frame.mutable_forget()->set_id(id);
  if (frame.has_read_backup()) frame.mutable_read_backup()->set_id(id);
}

}  // namespace

void Outbox::on_connected(const std::string& url, const v1::Welcome& welcome,
                          std::uint64_t connection) {
  const Lock lock(mutex_);
  connection_ = connection;
  credit_ = welcome.credit();
  limits_ = welcome.limits();
  broker_ = {.url = url,
             .release = welcome.release(),
             .max_payload = limits_.max_payload(),
             .max_headers = limits_.max_headers(),
             .max_subscriptions = limits_.max_subscriptions()};
}

std::uint64_t Outbox::line_up() {
  const Lock lock(mutex_);
  if (verdict_parcels_ < kEagerParcels) seal_verdicts();
  return newest_id_;
}

void Outbox::take_frames(std::uint64_t through, std::string& out) {
  Lock lock(mutex_);
  other_verdicts_.take_frames(out);
  const std::pair before(sent_id_, repeats_.size());
  for (const bool free = take_repeats(out); free && sent_id_ < through; ++sent_id_) {
    const std::uint64_t id = sent_id_ + 1;
    if (const auto parcel = parcels_.find(id); parcel != parcels_.end()) {
      if (!take_parcel(parcel->second, out)) break;
    } else if (const auto call = calls_.find(id); call != calls_.end()) {
      if (!take_call(id, call->second, out)) break;
    }
  }
  if (before == std::pair(sent_id_, repeats_.size())) return;
  lock.unlock();
  progress_.notify_all();
}

// False if some have to wait.
bool Outbox::take_repeats(std::string& out) {
  for (; !repeats_.empty(); repeats_.pop_front()) {
    Parcel& parcel = parcels_.at(repeats_.front());
    const auto age = std::chrono::system_clock::now() - *parcel.first_sent;
    if (age > kRepeatWithin || parcel.frame.size() > limits_.max_frame()) {
      give_up(parcel, unanswered("it can no longer be repeated safely"));
    } else if (!take_parcel(parcel, out)) {
      return false;
    }
  }
  return true;
}

// False if it has to wait.
bool Outbox::take_parcel(Parcel& parcel, std::string& out) {
  if (parcel.kind == Parcel::Kind::kVerdicts) {
    out += std::exchange(parcel.frame, {});
    return true;
  }
  if (credit_ <= 0) return false;
  if (&parcel == open_) {
    if (parcels_in_flight_ >= kEagerParcels) return false;
    seal();
  }
  if (parcel.frame.size() > limits_.max_frame()) {
    give_up(parcel, outgrown());
    return true;
  }
  out += parcel.frame;
  credit_ -= static_cast<std::int64_t>(parcel.frame.size());
  ++parcels_in_flight_;
  if (parcel.kind == Parcel::Kind::kRepeatable) {
    if (!parcel.first_sent) parcel.first_sent = std::chrono::system_clock::now();
  } else {
    std::string().swap(parcel.frame);
    buffered_bytes_ -= std::exchange(parcel.cost, 0);
  }
  return true;
}

// False if it has to wait.
bool Outbox::take_call(std::uint64_t id, Call& call, std::string& out) {
  if (call.frame.has_request() && credit_ <= 0) return false;
  buffered_bytes_ -= call.cost;
  v1::ClientFrame frame = std::move(call.frame);
  const auto left = std::chrono::ceil<Duration>(call.send_by - Clock::now());
  if (left <= Duration::zero() || call.cost > limits_.max_frame()) {
    call.outcome->settle(left <= Duration::zero() ? unsent_error() : outgrown());
    calls_.erase(id);
    return true;
  }

  set_id(frame, id);
  if (frame.has_request()) {
    frame.mutable_request()->set_timeout_ms(static_cast<std::uint32_t>(left.count()));
  }
  const std::size_t start = out.size();
  wire::append_frame(frame, out);
  if (frame.has_request()) credit_ -= static_cast<std::int64_t>(out.size() - start);
  return true;
}

void Outbox::on_credit(std::uint32_t bytes) {
  const Lock lock(mutex_);
  credit_ += bytes;
}

void Outbox::on_result(v1::Result& result) {
  Lock lock(mutex_);
  if (result.id() > sent_id_ || (!repeats_.empty() && result.id() >= repeats_.front())) return;
  if (const auto call = calls_.extract(result.id())) {
    lock.unlock();
    call.mapped().outcome->settle(answer_in(result));
    return;
  }
  const auto entry = parcels_.find(result.id());
  if (entry == parcels_.end()) return;
  const Parcel& parcel = entry->second;
  if (parcel.kind != Parcel::Kind::kVerdicts) --parcels_in_flight_;
  if (result.has_error()) ledger_.fail(parcel, to_error(result.error()));
  for (const v1::Refusal& refusal : result.refusals()) {
    ledger_.fail(parcel, refusal.first(), refusal.count(), to_error(refusal.error()));
  }
  for (const Parcel::Receipt& receipt : parcel.receipts) receipt.outcome->settle({});
  remove(parcel);
  lock.unlock();
  progress_.notify_all();
}

void Outbox::on_broken() {
  const Lock lock(mutex_);
  connection_ = 0;
  other_verdicts_.take();
  seal_verdicts();
}

void Outbox::on_disconnected(const Error& reason) {
  const Lock lock(mutex_);
  const Error unknown = unanswered(reason.what());
  repeats_.clear();
  for (auto next = parcels_.begin(); next != parcels_.end();) {
    Parcel& parcel = (next++)->second;
    if (parcel.id > sent_id_) {
      if (parcel.kind == Parcel::Kind::kVerdicts) give_up(parcel, stale_job_error());
    } else if (parcel.kind == Parcel::Kind::kRepeatable) {
      repeats_.push_back(parcel.id);
    } else {
      give_up(parcel, unknown);
    }
  }
  fail_calls(sent_id_, unknown);
  parcels_in_flight_ = 0;
  progress_.notify_all();
}

void Outbox::on_closed(const Error& reason) {
  const Lock lock(mutex_);
  if (!refusal_) refusal_ = reason;
  seal();
  const Error unsent(reason.code(), "never sent, because " + std::string(reason.text()));
  while (!parcels_.empty()) {
    Parcel& parcel = parcels_.begin()->second;
    give_up(parcel, parcel.id <= sent_id_ ? unanswered(reason.what()) : unsent);
  }
  fail_calls(newest_id_, unsent);
  repeats_.clear();
  sent_id_ = newest_id_;
  progress_.notify_all();
}

void Outbox::give_up(Parcel& parcel, const Error& error) {
  ledger_.fail(parcel, error);
  remove(parcel);
}

void Outbox::remove(const Parcel& parcel) {
  buffered_bytes_ -= parcel.cost;
  if (parcel.kind == Parcel::Kind::kVerdicts) --verdict_parcels_;
  parcels_.erase(std::uint64_t{parcel.id});
}

void Outbox::fail_calls(std::uint64_t through, const Error& error) {
  while (!calls_.empty() && calls_.begin()->first <= through) {
    calls_.extract(calls_.begin()).mapped().outcome->settle(error);
  }
}

}  // namespace holler::detail
