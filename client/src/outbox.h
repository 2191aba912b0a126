#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "client/src/batch.h"
#include "client/src/ledger.h"
#include "client/src/loop.h"
#include "client/src/packer.h"
#include "client/src/verdicts.h"

namespace holler::detail {

// What a call throws when no room came in the outbox.
Error full_error();
// What a call throws when its time ran out before it could leave.
Error unsent_error();
// Why a job of an earlier connection cannot be settled.
Error stale_job_error();

// Publishes, requests, queries and verdicts, from the call until the broker's answer. Thread-safe.
//
// Each frame has the next id, and frames leave in that order. So one number, the last id sent,
// divides what survives a disconnection from what has an unknown outcome. Of the latter,
// messages that have an id are sent again, ahead of the rest.
class Outbox {
 public:
  enum class Wait {
    kTimeout,
    kUntilDone,  // The timeout holds only until the frame has left.
  };

  Outbox(const Options& options, std::shared_ptr<Doorbell> doorbell,
         std::function<void(Error)> report);

  // For the application's threads.

  // False if no room came in time. The receipt may be null.
  bool publish(std::string_view topic, std::string_view payload, const PublishOptions& options,
               Duration patience, std::shared_ptr<Outcome> receipt);
  std::shared_ptr<Outcome> request(std::string_view topic, std::string_view payload,
                                   const RequestOptions& options);
  // Gives the frame an id, sends it, and waits for its Result. Throws the error in that.
  std::shared_ptr<v1::Result> query(v1::ClientFrame frame, Wait wait = Wait::kTimeout);
  // Needs no room: the broker bounds the jobs that are held. The receipt may be null.
  void settle(const Claim& job, const Verdict& verdict, std::shared_ptr<Outcome> receipt);
  bool can_settle(const Claim& job) const;

  // These wait for what is in the outbox now.
  void flush(Deadline deadline);
  void wait_until_sent(Deadline deadline);
  void wait_until_settled(Deadline deadline);

  // From now on, calls throw the reason.
  void refuse_more(const Error& reason);

  BrokerInfo broker() const;

  // For the I/O thread, in sending.cpp.

  void on_connected(const std::string& url, const v1::Welcome& welcome, std::uint64_t connection);
  // Puts the verdicts that are due in line, and returns the newest id.
  std::uint64_t line_up();
  // Appends the frames up to that id for which there is credit.
  void take_frames(std::uint64_t through, std::string& out);
  void on_credit(std::uint32_t bytes);
  void on_result(v1::Result& result);
  // Comes first, so that no job is still held when the application hears of the break.
  void on_broken();
  void on_disconnected(const Error& reason);
  // Fails all that is left.
  void on_closed(const Error& reason);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Call {
    v1::ClientFrame frame;  // Until it is sent.
    std::size_t cost;
    Deadline send_by;
    std::shared_ptr<Outcome> outcome;
  };

  bool wait_for_room(Lock& lock, Duration patience);
  bool await_results(Lock& lock, Deadline deadline);
  void check_payload(std::string_view payload) const;
  void submit(Lock& lock, v1::ClientFrame frame, Deadline send_by,
              std::shared_ptr<Outcome> outcome);
  void seal();
  void seal_verdicts();
  void seal_all();
  bool take_repeats(std::string& out);
  bool take_parcel(Parcel& parcel, std::string& out);
  bool take_call(std::uint64_t id, Call& call, std::string& out);
  void give_up(Parcel& parcel, const Error& error);
  void remove(const Parcel& parcel);
  void fail_calls(std::uint64_t through, const Error& error);

  const std::size_t capacity_;
  const Duration timeout_;
  const std::shared_ptr<Doorbell> doorbell_;

  mutable std::mutex mutex_;
  std::condition_variable progress_;
  std::map<std::uint64_t, Parcel> parcels_;
  std::map<std::uint64_t, Call> calls_;
  Parcel* open_ = nullptr;  // The newest parcel, while `packer_` is filling it.
  Packer packer_;
  Ledger ledger_;
  std::deque<std::uint64_t> repeats_;  // Parcels to send again, oldest first.
  // Those that end a job get ids, so that they stay behind what its worker published. The others
  // leave at once, since a lack of credit must not cost a job its deadline.
  Verdicts final_verdicts_;
  Verdicts other_verdicts_;
  std::size_t verdict_parcels_ = 0;  // In line or unanswered.
  std::uint64_t connection_ = 0;     // 0 while there is none.
  std::uint64_t newest_id_ = 0;
  std::uint64_t sent_id_ = 0;
  std::size_t buffered_bytes_ = 0;
  std::size_t parcels_in_flight_ = 0;
  std::int64_t credit_ = 0;
  BrokerInfo broker_;
  v1::Limits limits_;
  std::optional<Error> refusal_;
};

}  // namespace holler::detail
