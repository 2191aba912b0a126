#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "client/src/jobs/job_renewer.h"
#include "client/src/net/event_loop.h"
#include "client/src/receive/callback_queue.h"
#include "client/src/receive/memory_queues.h"
#include "client/src/receive/receive_window.h"
#include "client/src/send/settle_batcher.h"

namespace holler::detail {

// The table of a client's subscriptions and consumers. It keeps the broker in step with the table,
// across reconnects too, and routes each delivery to an inbox or to the callback queue.
// Thread-safe. The application's callbacks are never destroyed under the lock.
class Subscriptions {
 public:
  // Set in the id of a Subscribe or Consume, whose other bits are the subscription's number.
  static constexpr std::uint64_t kSubscribeId = std::uint64_t{1} << 63U;

  Subscriptions(const Options& options, std::shared_ptr<Waker> waker);

  CallbackQueue& callbacks() { return callbacks_; }

  // The broker's answer goes to `state->ready`. With an empty callback, messages wait for pull().
  void open(const std::shared_ptr<SubscriptionState>& state, Client::Callback callback);
  std::optional<Message> pull(SubscriptionState& state, Duration timeout);
  // Waits for its callback, if that is running on another thread.
  void cancel(SubscriptionState& state);
  // Does not wait for a running callback, and leaves inboxes the messages that have arrived.
  void cancel_all();
  // Unsubscribes all, and waits until their last messages are handled. False at the deadline.
  bool close(Deadline deadline);
  std::optional<Error> end_reason(const SubscriptionState& state) const;
  bool is_connected() const;

  // For the I/O thread.

  // True if there are subscriptions to restore.
  bool on_connected(std::uint64_t connection);
  void take_frames(std::string& out);
  // The turn of a deferred subscription has come.
  void take_deferred_frame(SubscriptionState& state, std::string& out);
  // By when take_frames() must be called again.
  Deadline next_due() const;
  // True if this was the last subscription to be restored.
  bool on_result(const v1::Result& result);
  void on_renewal_result(const v1::Result& result);
  void on_redeclaration_result(const v1::Result& result);
  void on_query_done(const v1::ClientFrame& query);
  void on_delivery(v1::Delivery& delivery, std::size_t wire_size);
  void on_disconnected();
  void drop_prefetched_jobs();
  void on_closed(const Error& reason);

  // For a move to another broker, on the I/O thread.

  // False while closing, or if a temporary queue would go with this connection.
  bool can_move() const;
  // Fixes which subscriptions move: changes to the table are not sent until cancel_move() or
  // on_moved(). False, and does nothing, while an earlier change is unsent or unanswered.
  bool begin_move();
  // Appends the frames that subscribe on the new broker, and returns how many they are. Readers of
  // history need a replay there only if the old broker `is_replaying`.
  std::size_t subscribe_on_new_broker(bool is_replaying, std::string& out) const;
  void cancel_move();
  // The present connection becomes the old one, and `old_out` gets the frames that end all
  // subscriptions there. The new broker's deliveries wait until they have ended.
  void on_moved(std::uint64_t connection, std::string& old_out);
  void on_old_delivery(v1::Delivery& delivery);
  void take_old_frames(std::string& out);
  bool needs_old_connection() const;
  // It has said Goodbye there.
  void on_left_old_broker();
  void on_old_connection_ended();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Loads = std::map<std::uint32_t, std::shared_ptr<ConsumerLoad>>;  // By consumer.

  // What is left on the broker that the client is moving from.
  struct OldBroker {
    std::uint64_t connection = 0;
    // The subscriptions and the consumers that have yet to end there.
    std::set<std::uint32_t> still_delivering{};
    std::set<std::uint32_t> still_consuming{};
    Loads held_jobs{};
    // Consumers that lack their full prefetch on the new broker, with what they have there.
    std::map<std::uint32_t, std::uint32_t> prefetches{};
    // From the new broker, with their sizes on the wire. Its window limits them.
    std::vector<std::pair<v1::Delivery, std::size_t>> waiting{};
  };

  void route(v1::Delivery& delivery);
  void route_job(const std::shared_ptr<SubscriptionState>& state, v1::Job& job);
  void on_ended_by_broker(SubscriptionState& state, const v1::Delivery& delivery);
  void end_if_history_is_read(SubscriptionState& state);
  void route_messages(const std::shared_ptr<SubscriptionState>& state, v1::Delivery& delivery);
  void end_on_old_broker(std::uint32_t number);
  void advance_moved_consumers();
  // True once there is no more to do for it.
  bool advance_moved_consumer(std::uint32_t number, std::uint32_t& prefetch);
  void send_subscribe(const SubscriptionState& state);
  void send_unsubscribe(std::uint32_t number);
  void confirm(SubscriptionState& state, FutureState::Value answer);
  void finish_subscribe(SubscriptionState& state, const v1::Result& result);
  void enqueue(const std::shared_ptr<SubscriptionState>& state, BatchCursor cursor);
  void enqueue(const std::shared_ptr<SubscriptionState>& state, v1::Batch& batch);
  void release(const SubscriptionState& state, const BatchCursor& cursor, bool handled);
  void report_gap(SubscriptionState& state);
  void return_job(const JobRef& job);
  // Of one consumer, or of all.
  void return_undelivered_jobs(const SubscriptionState* only = nullptr);
  void return_lost_jobs();
  void return_waiting_jobs(
      const std::function<bool(const SubscriptionState&, const JobRef&)>& matches);
  void end(SubscriptionState& state, const Error& reason);
  bool connected() const { return connection_number_ != 0; }

  const std::shared_ptr<Waker> waker_;
  mutable std::mutex mutex_;
  std::condition_variable progress_;  // A callback has returned, or a subscription has ended.
  CallbackQueue callbacks_;
  ReceiveWindow window_;
  std::map<std::uint32_t, std::shared_ptr<SubscriptionState>> states_;  // Until cancelled.
  std::uint32_t newest_number_ = 0;
  std::size_t active_count_ = 0;  // How many have not ended.
  std::string unsent_frames_;
  SettleBatcher returned_jobs_;
  std::set<std::uint32_t> restoring_;
  // The protocol lets a consumer or a replay be unsubscribed only after its Result. These await
  // theirs, and the value says whether to unsubscribe then.
  std::map<std::uint32_t, bool> awaiting_result_;
  std::uint64_t connection_number_ = 0;  // 0 while disconnected.
  Loads held_jobs_;                      // A consumer may have been cancelled.
  JobRenewer renewer_;
  MemoryQueues memory_queues_;
  std::optional<std::set<std::uint32_t>>
      numbers_being_moved_;  // Those that were active at begin_move().
  std::optional<OldBroker> old_;
  bool closing_ = false;
  std::optional<Error> close_reason_;
};

}  // namespace holler::detail
