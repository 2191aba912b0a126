#include "holler/job.h"

#include "client/src/receive/batch.h"
#include "client/src/send/outbox.h"

namespace holler {
namespace {

using Stage = detail::Lease::Stage;

// The broker keeps less than this.
std::string shortened_error(std::string_view error) { return std::string(error.substr(0, 2048)); }

}  // namespace

Job::Job(const Message& message, std::shared_ptr<detail::Outbox> outbox)
    : Message(message), outbox_(std::move(outbox)) {}

Job::Job(Job&& other) noexcept
    : Message(std::move(static_cast<Message&>(other))),
      outbox_(std::move(other.outbox_)),
      settled_(other.settled_.exchange(true)) {}

Job& Job::operator=(Job&& other) noexcept {
  if (this != &other) {
    nack();
    outbox_ = std::move(other.outbox_);
    settled_ = other.settled_.exchange(true);
    Message::operator=(std::move(other));
  }
  return *this;
}

Job::~Job() { nack(); }

std::uint64_t Job::id() const noexcept { return batch_->job.lasting_id; }
std::uint32_t Job::attempt() const noexcept { return batch_->job.attempt; }
bool Job::is_held() const noexcept {
  return !settled_ && !batch_->job.lease->is_lost(detail::Clock::now()) &&
         outbox_->queue()->can_settle(batch_->job);
}

bool Job::start() {
  detail::Lease& lease = *batch_->job.lease;
  const detail::Deadline now = detail::Clock::now();
  lease.set_stage(Stage::kRunning);
  if (lease.is_lost(now)) {
    put_back();
    return false;
  }
  lease.note_progress(now);
  // The wait must not come out of its deadline. A short one is not worth a frame.
  if (lease.expiry() - now < lease.length() - lease.length() / 20) touch();
  return true;
}

const detail::JobRef& Job::ref() const { return batch_->job; }

void Job::ack() { settle({v1::Settle::ACK}); }
void Job::dead(std::string_view error) { settle({v1::Settle::DEAD, {}, shortened_error(error)}); }
void Job::fail(std::string_view error, std::optional<Duration> delay) {
  settle({v1::Settle::NACK, delay, shortened_error(error)});
}
void Job::nack(std::optional<Duration> delay) { settle({v1::Settle::NACK, delay}); }
void Job::put_back() { settle({v1::Settle::RETURN}); }

Future<void> Job::ack_confirmed() {
  auto state = outbox_->make_future();
  if (!settle({v1::Settle::ACK}, state)) {
    state->complete(Error(Error::kNoJob, "this job was settled already"));
  }
  return Future<void>(std::move(state));
}

void Job::touch() {
  if (settled_) return;
  const detail::Deadline now = detail::Clock::now();
  batch_->job.lease->extend(now);
  batch_->job.lease->note_progress(now);
  outbox_->settle(batch_->job, {v1::Settle::TOUCH}, nullptr);
}

bool Job::settle(const detail::Settlement& settlement,
                 std::shared_ptr<detail::FutureState> confirmation) {
  if (settled_.exchange(true)) return false;
  outbox_->settle(batch_->job, settlement, std::move(confirmation));
  return true;
}

std::optional<Job> JobInbox::next(Duration timeout) {
  const detail::Deadline deadline = detail::deadline_after(timeout);
  while (const auto message =
             inbox_.next(std::chrono::ceil<Duration>(deadline - detail::Clock::now()))) {
    if (Job job(*message, outbox_); job.start()) return job;
  }
  return std::nullopt;
}

}  // namespace holler
