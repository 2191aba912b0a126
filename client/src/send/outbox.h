#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "client/src/net/event_loop.h"
#include "client/src/send/send_queue.h"

namespace holler::detail {

// The send buffer: shares a SendQueue between the application's threads and the I/O thread, and
// blocks callers until there is room or an answer. Thread-safe.
class Outbox {
 public:
  enum class Wait {
    kTimeout,
    kUntilDone,  // The timeout applies only until the frame is sent.
  };

  // Holds the lock while it lives, and then wakes the threads that wait for the queue.
  class LockedQueue {
   public:
    explicit LockedQueue(Outbox& outbox) : outbox_(outbox), lock_(outbox.mutex_) {}
    ~LockedQueue();
    SendQueue* operator->() const { return &outbox_.queue_; }

   private:
    Outbox& outbox_;
    std::unique_lock<std::mutex> lock_;
  };

  Outbox(const Options& options, std::shared_ptr<Waker> waker,
         const std::shared_ptr<CallbackQueue>& callbacks);

  LockedQueue queue() { return LockedQueue(*this); }
  std::shared_ptr<FutureState> make_future(Duration timeout = kForever) const {
    return std::make_shared<FutureState>(timeout, callbacks_);
  }

  // Throws `buffer-full` if there is no room within Options::timeout.
  void publish(std::string_view topic, std::string_view payload, const PublishOptions& options,
               std::shared_ptr<FutureState> confirmation = nullptr);
  // False if there is no room within `timeout`.
  bool try_publish(std::string_view topic, std::string_view payload, const PublishOptions& options,
                   Duration timeout, std::shared_ptr<FutureState> confirmation = nullptr);
  std::shared_ptr<FutureState> request(std::string_view topic, std::string_view payload,
                                       const RequestOptions& options);
  // Sends the frame and waits for its Result. Throws if that is an error.
  std::shared_ptr<v1::Result> query(v1::ClientFrame frame, Wait wait = Wait::kTimeout);
  // These two wait for nothing, not even for room.
  std::shared_ptr<FutureState> start_query(v1::ClientFrame frame);
  void add_source(SendQueue::FrameSource source);
  // Never waits for room, because the broker limits how many jobs a client holds.
  void settle(const JobRef& job, const Settlement& settlement,
              std::shared_ptr<FutureState> confirmation);

  // These three wait for what is in the outbox now. The first two throw at the deadline.
  void flush(Deadline deadline);
  void wait_until_sent(Deadline deadline);
  // Returns the id of the last frame that it waited for, or nothing at the deadline.
  std::optional<std::uint64_t> wait_until_answered(Deadline deadline);

  // From now on, publishes, requests and queries throw `reason`.
  void close(const Error& reason);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void check_payload(std::string_view payload) const;
  bool wait_for_room(Lock& lock, Duration timeout);

  const std::size_t capacity_;
  const Duration timeout_;
  const std::shared_ptr<Waker> waker_;
  const std::weak_ptr<CallbackQueue> callbacks_;
  std::mutex mutex_;
  std::condition_variable progress_;
  SendQueue queue_;
  std::optional<Error> close_reason_;
};

}  // namespace holler::detail
