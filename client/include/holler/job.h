#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "holler/future.h"
#include "holler/message.h"
#include "holler/subscription.h"

namespace holler {

namespace detail {
class Outbox;
class Workers;
struct JobRef;
struct Settlement;
}  // namespace detail

// A message from a queue, which this client holds until it is settled. Destroying or assigning to
// a job that is not settled is a nack().
//
// Any thread may settle it; only the first call counts. No method waits.
// It may outlive its client, and a copy of its Message may outlive it.
class [[nodiscard]] Job : public Message {
 public:
  // A job that was moved from can only be destroyed or assigned to.
  Job(Job&& other) noexcept;
  Job& operator=(Job&& other) noexcept;
  ~Job();

  // Names it in listings. It stays the same through retries, restarts and dead letters.
  std::uint64_t id() const noexcept;
  // From 1.
  std::uint32_t attempt() const noexcept;
  // False once it is settled, its deadline has passed, or the connection that it came by has ended.
  bool is_held() const noexcept;

  // Done: the job leaves the queue. A failure, such as `no-job` for one that the broker has taken
  // back, goes to on_error and to Client::flush().
  void ack();
  // Like ack(), but the future tells the outcome in place of on_error. Once it has succeeded, no
  // crash brings the job back.
  Future<void> ack_confirmed();
  // Not worth a retry: it moves to the dead letters. Failures are reported as for ack().
  void dead(std::string_view error = {});

  // Failed: it is tried again after the queue's back-off, or after `delay`.
  void nack(std::optional<Duration> delay = std::nullopt);
  // The same, with a reason. Listings show its first KiB as the job's last error.
  void fail(std::string_view error, std::optional<Duration> delay = std::nullopt);
  // Never started: it goes back at once, and this attempt does not count.
  void put_back();
  // Still at work: its deadline starts again. This does not settle it.
  void touch();

 private:
  friend class Client;
  friend class JobInbox;
  friend class detail::Workers;
  Job(const Message& message, std::shared_ptr<detail::Outbox> outbox);
  // Call before the application gets it. If it was lost while it waited, this gives it up, and is
  // false.
  bool start();
  const detail::JobRef& ref() const;
  bool settle(const detail::Settlement& settlement,
              std::shared_ptr<detail::FutureState> confirmation = nullptr);

  std::shared_ptr<detail::Outbox> outbox_;
  std::atomic<bool> settled_ = false;
};

// A consumer whose jobs wait until they are pulled. A job's deadline starts when it is pulled.
class [[nodiscard]] JobInbox {
 public:
  JobInbox() = default;

  // As for Inbox. Throws `no-queue` once the queue has been dropped.
  [[nodiscard]] std::optional<Job> next(Duration timeout);
  // Jobs that were not pulled are requeued without using up an attempt. The others can still be
  // settled.
  void cancel() noexcept { inbox_.cancel(); }

 private:
  friend class Client;
  JobInbox(Inbox inbox, std::shared_ptr<detail::Outbox> outbox)
      : inbox_(std::move(inbox)), outbox_(std::move(outbox)) {}

  Inbox inbox_;
  std::shared_ptr<detail::Outbox> outbox_;
};

}  // namespace holler
