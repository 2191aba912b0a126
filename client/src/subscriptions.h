#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <variant>

#include "client/src/batch.h"
#include "client/src/bookmark.h"
#include "client/src/loop.h"
#include "client/src/outcome.h"
#include "client/src/verdicts.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

// One subscription or consumer. Subscriptions' mutex guards what is not atomic.
struct Channel {
  bool is_consumer() const { return prefetch != 0; }

  std::uint32_t number = 0;
  std::string source;                                // A pattern, or the queue of a consumer.
  std::uint32_t prefetch = 0;                        // Of a consumer.
  std::optional<Bookmark> bookmark;                  // If it started in history.
  std::shared_ptr<Outcome> confirmation;             // Null once the broker has answered.
  std::shared_ptr<const Client::Callback> callback;  // Null for an inbox, and once cancelled.
  std::deque<Cursor> inbox;
  std::condition_variable inbox_changed;
  std::optional<Error> end;  // Why nothing more will come.
  std::atomic<bool> cancelled = false;
  std::atomic<std::uint64_t> gaps = 0;
};

// The subscriptions, what has arrived for them, and the queue of the callback thread. Thread-safe.
// The application's code is never run, or destroyed, under the lock.
//
// The I/O thread always reads. What bounds the memory here is the window: the broker is granted
// only as much as the receive buffer has room for.
class Subscriptions {
 public:
  // Set in the id of a Subscribe, whose other bits are the subscription's number.
  static constexpr std::uint64_t kSubscribeId = std::uint64_t{1} << 63U;

  Subscriptions(const Options& options, std::shared_ptr<Doorbell> doorbell);

  // For the application's threads.

  // Waits for the broker. An empty callback makes an inbox.
  void open(const std::shared_ptr<Channel>& channel, Client::Callback callback, Duration timeout);
  std::optional<Message> pull(Channel& channel, Duration timeout);
  void cancel(Channel& channel);
  std::optional<Error> end_of(const Channel& channel) const;
  // Ends every subscription at once, and lets no callback of theirs start. It does not wait for the
  // one that runs. Inboxes keep the messages that have arrived.
  void abandon();
  // Ends every subscription, and waits for its last messages to be handled. False if too late.
  bool drain(Deadline deadline);
  // Waits until run_callbacks() is over, unless called from it.
  void await_last_callback();
  // If called from a callback, lets no other follow it.
  void mute_if_in_callback();
  bool is_connected() const;

  // For the callback thread: returns after the kClosed event.
  void run_callbacks();

  // For the I/O thread, in deliveries.cpp.

  // True if there are subscriptions to restore.
  bool on_connected(std::uint64_t connection);
  void take_frames(std::string& out);
  // True if it was the last that was being restored.
  bool on_result(const v1::Result& result);
  void on_delivery(v1::Delivery& delivery, std::size_t wire_size);
  // Wakes the callback thread, once for all the deliveries of a read.
  void announce() { work_.notify_one(); }
  void on_disconnected();
  void on_closed(const Error& reason);
  void report(Event event);
  void report(const Error& error);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Messages {
    std::shared_ptr<Channel> channel;
    Cursor cursor;
  };
  using Task = std::variant<Messages, Event, Error>;

  void send_subscribe(const Channel& channel);
  void send_unsubscribe(std::uint32_t number);
  void conclude(Channel& channel, const v1::Result& result);
  void accept(const std::shared_ptr<Channel>& channel, Cursor cursor);
  void accept(const std::shared_ptr<Channel>& channel, v1::Batch& batch);
  void note_gap(Channel& channel);
  void give_back(const Claim& job);
  // Gives back the jobs that the application has not had: those of one consumer, or of all.
  void withdraw_jobs(const Channel* only = nullptr);
  void queue_error(const Error& error);
  void end(Channel& channel, const Error& reason);
  void free_room(std::size_t cost);
  std::int64_t window_to_grant() const;
  bool in_callback() const { return std::this_thread::get_id() == callback_thread_; }

  void run(Lock& lock, Messages& messages);
  void run(Lock& lock, const Event& event);
  void run(Lock& lock, const Error& error);
  void report_exception() const;
  void call_on_error(const Error& error) const;

  const std::shared_ptr<Doorbell> doorbell_;
  const std::int64_t capacity_;
  // Only the callback thread uses these.
  std::function<void(const Event&)> on_event_;
  std::function<void(const Error&)> on_error_;
  bool muted_ = false;

  mutable std::mutex mutex_;
  std::map<std::uint32_t, std::shared_ptr<Channel>> channels_;  // Until cancelled.
  std::uint32_t newest_number_ = 0;
  std::size_t live_ = 0;  // Channels that have not ended.
  std::string frames_;    // To be sent.
  Verdicts returns_;
  std::set<std::uint32_t> restoring_;
  // Consumers and replays cannot be ended before their Result. True for those that wait to be.
  std::map<std::uint32_t, bool> undecided_;
  std::uint64_t connection_ = 0;  // The number of the latest.
  std::int64_t window_ = 0;
  std::int64_t buffered_ = 0;
  bool connected_ = false;
  bool draining_ = false;
  std::optional<Error> refusal_;  // Why no subscription may be opened.

  std::deque<Task> tasks_;
  std::size_t waiting_errors_ = 0;
  std::size_t omitted_errors_ = 0;
  std::condition_variable work_;      // For the callback thread.
  std::condition_variable progress_;  // For those who wait for it, or for a channel's end.
  std::thread::id callback_thread_;
  const Channel* running_ = nullptr;
  bool callbacks_over_ = false;
};

}  // namespace holler::detail
