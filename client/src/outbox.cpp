#include "client/src/outbox.h"

#include <algorithm>

#include "client/src/batch.h"
#include "client/src/connection.h"
#include "client/src/names.h"

namespace holler::detail {
namespace {

// With this many parcels unconfirmed, the next is left to fill until a Result comes. A lone message
// leaves at once, and a stream cannot turn into a system call for each message.
constexpr std::size_t kEagerParcels = 4;
// About what a future and its bookkeeping take.
constexpr std::size_t kOutcomeCost = 256;
constexpr Duration kLongestRequest = std::chrono::hours(24);

Answer answer_in(v1::Result& result) {
  if (result.has_error()) return to_error(result.error());
  if (result.has_reply()) return Cursor(*result.mutable_reply()).message();
  Topics listing{.omitted = result.omitted()};
  for (const v1::Count& count : result.counts()) {
    listing.patterns.push_back({count.name(), count.value()});
  }
  return listing;
}

Error outgrown() {
  return {Error::kTooLong, "the broker has come back with a lower limit on payloads"};
}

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

  if (!packer_.has_room(payload, options, limits_.max_values())) seal();
  const std::size_t size_before = packer_.size();
  if (!packer_.continues_batch(topic, options)) {
    check_topic(topic);
    if (!options.reply_topic.empty()) check_topic(options.reply_topic);
    check_headers(options.headers, limits_.max_headers());
    packer_.start_batch(topic, options);
  }
  packer_.add(payload);

  const bool opens_parcel = open_ == nullptr;
  if (opens_parcel) {
    open_ = &parcels_[++newest_id_];
    open_->id = newest_id_;
  }
  const std::size_t cost = packer_.size() - size_before + (receipt ? kOutcomeCost : 0);
  open_->cost += cost;
  unsent_bytes_ += cost;
  if (receipt) open_->receipts.push_back({open_->messages, std::move(receipt)});
  ++open_->messages;
  const std::thread::id self = std::this_thread::get_id();
  if (std::ranges::find(open_->publishers, self) == open_->publishers.end()) {
    open_->publishers.push_back(self);
  }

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
  submit(lock, std::move(frame), outcome);
  return outcome;
}

Topics Outbox::query(v1::ClientFrame frame) {
  const auto outcome = std::make_shared<Outcome>(timeout_);
  Lock lock(mutex_);
  if (!wait_for_room(lock, timeout_)) throw full_error();
  submit(lock, std::move(frame), outcome);
  return std::get<Topics>(outcome->get());
}

void Outbox::submit(Lock& lock, v1::ClientFrame frame, std::shared_ptr<Outcome> outcome) {
  seal();
  const std::size_t cost = frame.ByteSizeLong() + kOutcomeCost;
  calls_.emplace(++newest_id_, Call{std::move(frame), cost, std::move(outcome)});
  unsent_bytes_ += cost;
  lock.unlock();
  doorbell_->ring();
}

void Outbox::check_payload(std::string_view payload) const {
  if (payload.size() <= limits_.max_payload()) return;
  throw Error(Error::kTooLong, "this payload has " + std::to_string(payload.size()) +
                                   " bytes, and the broker's --max-payload is " +
                                   std::to_string(limits_.max_payload()));
}

bool Outbox::wait_for_room(Lock& lock, Duration patience) {
  const auto ready = [&] { return unsent_bytes_ < capacity_ || refusal_; };
  if (!ready() && patience > Duration::zero()) progress_.wait_until(lock, after(patience), ready);
  if (refusal_) throw Error(*refusal_);
  return ready();
}

Error full_error() {
  return {Error::kBufferFull,
          "the send buffer stayed full: a subscriber is slow, or the broker is away"};
}

void Outbox::seal() {
  if (open_ == nullptr) return;
  open_->frame = packer_.finish(open_->id);
  open_ = nullptr;
}

bool Outbox::await_results(Lock& lock, Deadline deadline) {
  if (open_ != nullptr) {
    seal();
    doorbell_->ring();
  }
  return progress_.wait_until(lock, deadline, [&, through = newest_id_] {
    return parcels_.empty() || parcels_.begin()->first > through;
  });
}

void Outbox::flush(Deadline deadline) {
  Lock lock(mutex_);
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
  if (!progress_.wait_until(lock, deadline,
                            [&, through = newest_id_] { return sent_id_ >= through; })) {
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

void Outbox::on_connected(const std::string& url, const v1::Welcome& welcome) {
  const Lock lock(mutex_);
  credit_ = welcome.credit();
  limits_ = welcome.limits();
  broker_ = {.url = url,
             .release = welcome.release(),
             .max_payload = limits_.max_payload(),
             .max_headers = limits_.max_headers(),
             .max_subscriptions = limits_.max_subscriptions()};
}

std::uint64_t Outbox::newest_id() const {
  const Lock lock(mutex_);
  return newest_id_;
}

void Outbox::take_frames(std::uint64_t through, std::string& out) {
  Lock lock(mutex_);
  const std::uint64_t sent_before = sent_id_;
  for (; sent_id_ < through; ++sent_id_) {
    const std::uint64_t id = sent_id_ + 1;
    const auto parcel = parcels_.find(id);
    if (!(parcel != parcels_.end() ? take_parcel(parcel->second, out)
                                   : take_call(id, calls_.at(id), out))) {
      break;
    }
  }
  if (sent_id_ == sent_before) return;
  lock.unlock();
  progress_.notify_all();
}

// False if it has to wait.
bool Outbox::take_parcel(Parcel& parcel, std::string& out) {
  if (credit_ <= 0) return false;
  if (&parcel == open_) {
    if (parcels_in_flight_ >= kEagerParcels) return false;
    seal();
  }
  unsent_bytes_ -= parcel.cost;
  const std::string frame = std::move(parcel.frame);
  if (frame.size() > limits_.max_frame()) {
    ledger_.fail(parcel, 0, parcel.messages, outgrown());
    parcels_.erase(std::uint64_t{parcel.id});
    return true;
  }
  out += frame;
  credit_ -= static_cast<std::int64_t>(frame.size());
  ++parcels_in_flight_;
  return true;
}

// False if it has to wait.
bool Outbox::take_call(std::uint64_t id, Call& call, std::string& out) {
  if (call.frame.has_request() && credit_ <= 0) return false;
  unsent_bytes_ -= call.cost;
  v1::ClientFrame frame = std::move(call.frame);
  const auto left = std::chrono::ceil<Duration>(call.outcome->deadline() - Clock::now());
  if (call.cost > limits_.max_frame()) call.outcome->settle(outgrown());
  if (left <= Duration::zero() || call.cost > limits_.max_frame()) {
    calls_.erase(id);
    return true;
  }

  if (frame.has_list_topics()) frame.mutable_list_topics()->set_id(id);
  if (frame.has_get_stats()) frame.mutable_get_stats()->set_id(id);
  if (frame.has_request()) {
    frame.mutable_request()->set_id(id);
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
  if (result.id() > sent_id_) return;
  if (const auto call = calls_.extract(result.id())) {
    lock.unlock();
    call.mapped().outcome->settle(answer_in(result));
    return;
  }
  const auto entry = parcels_.extract(result.id());
  if (!entry) return;
  --parcels_in_flight_;
  const Parcel& parcel = entry.mapped();
  if (result.has_error()) ledger_.fail(parcel, 0, parcel.messages, to_error(result.error()));
  for (const v1::Refusal& refusal : result.refusals()) {
    ledger_.fail(parcel, refusal.first(), refusal.count(), to_error(refusal.error()));
  }
  for (const Parcel::Receipt& receipt : parcel.receipts) receipt.outcome->settle({});
  lock.unlock();
  progress_.notify_all();
}

void Outbox::on_disconnected(const Error& reason) {
  const Lock lock(mutex_);
  fail_through(sent_id_, {Error::kUnknown, "sent, but the connection ended before the answer (" +
                                               std::string(reason.what()) + ")"});
  parcels_in_flight_ = 0;
}

void Outbox::on_closed(const Error& reason) {
  const Lock lock(mutex_);
  if (!refusal_) refusal_ = reason;
  seal();
  fail_through(newest_id_, {reason.code(), "never sent, because " + std::string(reason.text())});
  sent_id_ = newest_id_;
}

void Outbox::fail_through(std::uint64_t id, const Error& error) {
  while (!parcels_.empty() && parcels_.begin()->first <= id) {
    const auto entry = parcels_.extract(parcels_.begin());
    ledger_.fail(entry.mapped(), 0, entry.mapped().messages, error);
  }
  while (!calls_.empty() && calls_.begin()->first <= id) {
    calls_.extract(calls_.begin()).mapped().outcome->settle(error);
  }
  progress_.notify_all();
}

}  // namespace holler::detail
