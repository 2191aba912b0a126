#include "holler/job.h"

#include "client/src/receive/batch.h"
#include "client/src/send/outbox.h"

namespace holler {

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

std::uint32_t Job::attempt() const noexcept { return batch_->job.attempt; }
bool Job::is_held() const noexcept {
  return !settled_ && outbox_->queue()->can_settle(batch_->job);
}

void Job::ack() { settle({v1::Settle::ACK}); }
void Job::dead() { settle({v1::Settle::DEAD}); }
void Job::nack(std::optional<Duration> delay) { settle({v1::Settle::NACK, delay}); }
void Job::put_back() { settle({v1::Settle::RETURN}); }

Future<void> Job::ack_confirmed() {
  auto state = std::make_shared<detail::FutureState>();
  if (!settle({v1::Settle::ACK}, state)) {
    state->complete(Error(Error::kNoJob, "this job was settled already"));
  }
  return Future<void>(std::move(state));
}

void Job::touch() {
  if (!settled_) outbox_->settle(batch_->job, {v1::Settle::TOUCH}, nullptr);
}

bool Job::settle(const detail::Settlement& settlement,
                 std::shared_ptr<detail::FutureState> confirmation) {
  if (settled_.exchange(true)) return false;
  outbox_->settle(batch_->job, settlement, std::move(confirmation));
  return true;
}

std::optional<Job> JobInbox::next(Duration timeout) {
  const auto message = inbox_.next(timeout);
  if (!message) return std::nullopt;
  return Job(*message, outbox_);
}

}  // namespace holler
