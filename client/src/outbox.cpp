#include "client/src/outbox.h"

#include <algorithm>

#include "client/src/names.h"

namespace holler::detail {
namespace {

// About what a future and its bookkeeping take.
constexpr std::size_t kOutcomeCost = 256;
constexpr Duration kLongestRequest = std::chrono::hours(24);

}  // namespace

Outbox::Outbox(const Options& options, std::shared_ptr<Doorbell> doorbell,
               std::function<void(Error)> report)
    : capacity_(std::max<std::size_t>(options.send_buffer, 1)),
      timeout_(options.timeout),
      doorbell_(std::move(doorbell)),
      ledger_(std::move(report)) {}

bool Outbox::publish(std::string_view topic, std::string_view payload,
                     const PublishOptions& options, Duration patience,
                     std::shared_ptr<Outcome> receipt) {
  Lock lock(mutex_);
  check_payload(payload);
  if (!wait_for_room(lock, patience)) return false;

  const auto kind = options.id.empty() ? Parcel::Kind::kMessages : Parcel::Kind::kRepeatable;
  if (open_ != nullptr &&
      (open_->kind != kind || !packer_.has_room(payload, options, limits_.max_values())))
    seal();
  const std::size_t size_before = packer_.size();
  if (!packer_.continues_batch(topic, options)) {
    check_topic(topic);
    if (!options.reply_topic.empty()) check_topic(options.reply_topic);
    check_headers(options.headers, limits_.max_headers());
    check_queue_options(options);
    packer_.start_batch(topic, options);
  }
  packer_.add(payload);

  const bool opens_parcel = open_ == nullptr;
  if (opens_parcel) {
    open_ = &parcels_[++newest_id_];
    open_->id = newest_id_;
    open_->kind = kind;
  }
  const std::size_t cost = packer_.size() - size_before + (receipt ? kOutcomeCost : 0);
  open_->cost += cost;
  buffered_bytes_ += cost;
  open_->add(std::move(receipt));

  lock.unlock();
  if (opens_parcel) doorbell_->ring();
  return true;
}

std::shared_ptr<Outcome> Outbox::request(std::string_view topic, std::string_view payload,
                                         const RequestOptions& options) {
  check_topic(topic);
  auto outcome = std::make_shared<Outcome>(std::min(options.timeout, kLongestRequest));
  v1::ClientFrame frame;
  v1::Request& request = *frame.mutable_request();
  request.mutable_topic()->assign(topic);
  request.mutable_payload()->assign(payload);
  copy_headers(options.headers, *request.mutable_headers());

  Lock lock(mutex_);
  check_payload(payload);
  check_headers(options.headers, limits_.max_headers());
  if (!wait_for_room(lock, std::min(timeout_, options.timeout))) throw full_error();
  submit(lock, std::move(frame), outcome->deadline(), outcome);
  return outcome;
}

std::shared_ptr<v1::Result> Outbox::query(v1::ClientFrame frame, Wait wait) {
  const Deadline send_by = after(timeout_);
  const auto outcome = std::make_shared<Outcome>(wait == Wait::kTimeout ? timeout_ : kForever);
  Lock lock(mutex_);
  if (!wait_for_room(lock, timeout_)) throw full_error();
  submit(lock, std::move(frame), send_by, outcome);
  if (wait == Wait::kUntilDone && !outcome->wait_until(send_by)) {
    lock.lock();
    const bool unsent = std::ranges::any_of(calls_, [&](const auto& call) {
      return call.second.outcome == outcome && call.first > sent_id_;
    });
    lock.unlock();
    if (unsent) outcome->settle(unsent_error());
  }
  return std::get<std::shared_ptr<v1::Result>>(outcome->get());
}

void Outbox::submit(Lock& lock, v1::ClientFrame frame, Deadline send_by,
                    std::shared_ptr<Outcome> outcome) {
  seal_all();
  const std::size_t cost = frame.ByteSizeLong() + kOutcomeCost;
  calls_.emplace(++newest_id_, Call{std::move(frame), cost, send_by, std::move(outcome)});
  buffered_bytes_ += cost;
  lock.unlock();
  doorbell_->ring();
}

void Outbox::settle(const Claim& job, const Verdict& verdict, std::shared_ptr<Outcome> receipt) {
  const bool is_final = verdict.kind == v1::Settle::ACK || verdict.kind == v1::Settle::DEAD;
  Lock lock(mutex_);
  if (job.connection != connection_) {
    if (!is_final) return;  // The broker has taken the job back, which is all that was wanted.
    Parcel stale{.kind = Parcel::Kind::kVerdicts, .id = newest_id_};
    stale.add(std::move(receipt));
    ledger_.fail(stale, stale_job_error());
    return;
  }
  Verdicts& verdicts = is_final ? final_verdicts_ : other_verdicts_;
  const bool is_first = verdicts.empty();
  verdicts.add(job.id, verdict).add(std::move(receipt));
  lock.unlock();
  if (is_first) doorbell_->ring();
}

bool Outbox::can_settle(const Claim& job) const {
  const Lock lock(mutex_);
  return job.connection == connection_;
}

void Outbox::check_payload(std::string_view payload) const {
  if (payload.size() <= limits_.max_payload()) return;
  throw Error(Error::kTooLong, "this payload has " + std::to_string(payload.size()) +
                                   " bytes, and the broker's --max-payload is " +
                                   std::to_string(limits_.max_payload()));
}

bool Outbox::wait_for_room(Lock& lock, Duration patience) {
  const auto ready = [&] { return buffered_bytes_ < capacity_ || refusal_; };
  if (!ready() && patience > Duration::zero()) progress_.wait_until(lock, after(patience), ready);
  if (refusal_) throw Error(*refusal_);
  return ready();
}

Error full_error() {
  return {Error::kBufferFull,
          "the send buffer stayed full: a subscriber is slow, or the broker is away"};
}

Error unsent_error() {
  return {Error::kTimeout,
          "it could not be sent in time: a subscriber is slow, or the broker is away"};
}

Error stale_job_error() {
  return {Error::kNoJob,
          "the connection that brought it has ended, so the broker has taken it back"};
}

void Outbox::seal() {
  if (open_ == nullptr) return;
  open_->frame = packer_.finish(open_->id);
  open_ = nullptr;
}

void Outbox::seal_verdicts() {
  if (final_verdicts_.empty()) return;
  seal();
  for (Verdicts::Group& group : final_verdicts_.take()) {
    group.parcel.id = ++newest_id_;
    group.encode(newest_id_, group.parcel.frame);
    parcels_.emplace(newest_id_, std::move(group.parcel));
    ++verdict_parcels_;
  }
}

void Outbox::seal_all() {
  if (open_ == nullptr && final_verdicts_.empty()) return;
  seal();
  seal_verdicts();
  doorbell_->ring();
}

bool Outbox::await_results(Lock& lock, Deadline deadline) {
  seal_all();
  return progress_.wait_until(lock, deadline, [&, through = newest_id_] {
    return parcels_.empty() || parcels_.begin()->first > through;
  });
}

void Outbox::flush(Deadline deadline) {
  Lock lock(mutex_);
  seal_all();
  const std::uint64_t through = newest_id_;
  if (!await_results(lock, deadline)) {
    throw Error(Error::kTimeout,
                "not every message is confirmed yet: a subscriber is slow, or the broker is away");
  }
  ledger_.throw_news(through);
}

void Outbox::wait_until_settled(Deadline deadline) {
  Lock lock(mutex_);
  await_results(lock, deadline);
}

void Outbox::wait_until_sent(Deadline deadline) {
  Lock lock(mutex_);
  if (!progress_.wait_until(lock, deadline, [&, through = newest_id_] {
        return sent_id_ >= through && repeats_.empty();
      })) {
    throw Error(Error::kTimeout,
                "earlier messages have yet to leave: a subscriber is slow, or the broker is away");
  }
}

void Outbox::refuse_more(const Error& reason) {
  const Lock lock(mutex_);
  if (!refusal_) refusal_ = reason;
  progress_.notify_all();
}

BrokerInfo Outbox::broker() const {
  const Lock lock(mutex_);
  return broker_;
}

}  // namespace holler::detail
