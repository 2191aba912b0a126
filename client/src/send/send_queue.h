#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "client/src/receive/batch.h"
#include "client/src/send/failure_reporter.h"
#include "client/src/send/publish_encoder.h"
#include "client/src/send/settle_batcher.h"

namespace holler::detail {

// The frames that are waiting to be sent or answered, and the rules for sending them: order, the
// broker's credit, and what a disconnection does. It never blocks; Outbox does the locking.
//
// Frames get consecutive ids and are sent in that order. After a disconnection, those above the
// last id sent are still good. The others have an unknown outcome, except that messages with an id
// are sent again, first.
//
// After a move to another broker, the old connection stays for its jobs and unanswered calls.
class SendQueue {
 public:
  struct AnsweredCall {
    std::shared_ptr<FutureState> state;  // Null if the Result was for something else.
    v1::ClientFrame query;               // Empty for a request.
  };
  // Appends frames that others keep track of.
  using FrameSource = std::function<void(std::string& out)>;

  explicit SendQueue(FailureReporter::OnError on_error) : failures_(std::move(on_error)) {}

  // These three return whether the I/O thread must be woken. A confirmation may be null.
  bool add_message(std::string_view topic, std::string_view payload, const PublishOptions& options,
                   std::shared_ptr<FutureState> confirmation);
  bool add_settlement(const JobRef& job, const Settlement& settlement,
                      std::shared_ptr<FutureState> confirmation);
  // Ends the frames that are being filled, so that newest_id() covers all that was added.
  bool seal_all();
  // A call is a request or a query: a frame whose Result goes to one FutureState. Returns its id.
  std::uint64_t add_call(v1::ClientFrame frame, Deadline send_by,
                         std::shared_ptr<FutureState> state);
  // It is called once all that was added before has been sent, and before anything later is.
  void add_source(FrameSource source);

  BrokerInfo broker() const { return broker_; }
  const v1::Limits& limits() const { return limits_; }
  bool can_settle(const JobRef& job) const {
    return job.connection == connection_number_ || job.connection == old_connection_;
  }
  std::size_t buffered_bytes() const { return buffered_bytes_; }
  std::uint64_t newest_id() const { return newest_id_; }
  bool is_sent(std::uint64_t last_id) const { return sent_id_ >= last_id && resends_.empty(); }
  // Of publishes and settlements only.
  bool is_answered(std::uint64_t last_id) const {
    return pending_.empty() || pending_.begin()->first > last_id;
  }
  FailureReporter& failures() { return failures_; }
  // Whether a frame was sent or removed since the last call, so that waiting threads may go on.
  bool take_progress() { return std::exchange(has_progressed_, false); }

  // For the I/O thread.

  void on_connected(const std::string& url, const v1::Welcome& welcome, std::uint64_t connection);
  // Queues the acknowledgements that are due, and returns the newest id.
  std::uint64_t prepare_to_send();
  // Appends the frames up to that id, as far as the credit goes.
  void take_frames(std::uint64_t last_id, std::string& out);
  void on_credit(std::uint32_t bytes) { credit_ += bytes; }
  // A call is returned, to be completed outside the lock.
  AnsweredCall on_result(const v1::Result& result);
  // Call before the application is told of a disconnection, so that Job::is_held() is false by
  // then. Call on_disconnected() after, so that the errors follow the event.
  void on_connection_lost();
  void on_disconnected(const Error& reason);
  // Fails all that is left.
  void on_closed(const Error& reason);

  // For a move to another broker.

  // A temporary queue would go with this connection.
  bool can_move() const { return !has_temporary_queue_; }
  // While it is paused, new publishes and calls wait, and so do the settlements behind them.
  void set_paused(bool paused) { is_paused_ = paused; }
  // Whether every publish that was sent has been answered.
  bool has_all_publish_answers() const { return resends_.empty() && publishes_in_flight_ == 0; }
  // Requires has_all_publish_answers(). The present connection becomes the old one.
  void on_moved(const std::string& url, const v1::Welcome& welcome, std::uint64_t connection);
  // Call after take_frames().
  void take_old_frames(std::string& out);
  bool needs_old_connection() const;
  void on_old_connection_ended(const Error& reason);

 private:
  struct Call {
    v1::ClientFrame frame;  // A request is kept only until it is sent.
    std::size_t cost;
    Deadline send_by;
    std::shared_ptr<FutureState> state;
  };

  void seal_publish();
  void seal_settlements();
  // These four return false if something has to wait.
  bool take_resends(std::string& out);
  bool take_pending(PendingFrame& frame, std::string& out);
  bool take_settlement(PendingFrame& frame, std::string& out);
  bool take_call(std::uint64_t id, Call& call, std::string& out);
  void fail(PendingFrame& frame, const Error& error);
  void remove(const PendingFrame& frame);
  void fail_calls(std::uint64_t last_id, const Error& error);

  std::map<std::uint64_t, PendingFrame> pending_;
  std::map<std::uint64_t, Call> calls_;
  std::map<std::uint64_t, FrameSource> sources_;
  PendingFrame* open_publish_ = nullptr;  // The newest Publish, while `encoder_` is filling it.
  PublishEncoder encoder_;
  FailureReporter failures_;
  std::deque<std::uint64_t> resends_;  // Oldest first.
  // ACK and DEAD get ids, so that they cannot overtake what the worker published. The rest skip
  // the queue, so that a job does not miss its deadline while a publish waits for credit.
  SettleBatcher ordered_settlements_;
  SettleBatcher urgent_settlements_;
  std::size_t pending_settle_frames_ = 0;  // In `pending_`.
  std::size_t publishes_in_flight_ = 0;
  std::uint64_t connection_number_ = 0;  // 0 while disconnected.
  std::uint64_t old_connection_ = 0;     // 0 if there is none.
  std::uint64_t last_old_id_ = 0;        // Calls up to this one were sent on the old connection.
  std::string old_frames_;
  std::uint64_t newest_id_ = 0;
  std::uint64_t sent_id_ = 0;
  std::size_t buffered_bytes_ = 0;
  std::int64_t credit_ = 0;
  bool has_progressed_ = false;
  bool is_paused_ = false;
  bool has_temporary_queue_ = false;
  BrokerInfo broker_;
  v1::Limits limits_;
};

}  // namespace holler::detail
