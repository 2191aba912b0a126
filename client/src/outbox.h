#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "client/src/ledger.h"
#include "client/src/loop.h"
#include "client/src/packer.h"

namespace holler::detail {

// What a call throws when no room came in the outbox.
Error full_error();

// Publishes, requests and queries, from the call until the broker's answer. Thread-safe.
//
// Each frame has the next id, and frames leave in that order. So one number, the last id sent,
// divides what survives a disconnection from what has an unknown outcome.
class Outbox {
 public:
  Outbox(const Options& options, std::shared_ptr<Doorbell> doorbell,
         std::function<void(Error)> report);

  // For the application's threads.

  // False if no room came in time. The receipt may be null.
  bool publish(std::string_view topic, std::string_view payload, const PublishOptions& options,
               Duration patience, std::shared_ptr<Outcome> receipt);
  std::shared_ptr<Outcome> request(std::string_view topic, std::string_view payload,
                                   const RequestOptions& options);
  // Sends a ListTopics or a GetStats, and waits for the answer.
  Topics query(v1::ClientFrame frame);

  // These wait for what is in the outbox now.
  void flush(Deadline deadline);
  void wait_until_sent(Deadline deadline);
  void wait_until_settled(Deadline deadline);

  // From now on, calls throw the reason.
  void refuse_more(const Error& reason);

  BrokerInfo broker() const;

  // For the I/O thread.

  void on_connected(const std::string& url, const v1::Welcome& welcome);
  std::uint64_t newest_id() const;
  // Appends the frames up to that id for which there is credit.
  void take_frames(std::uint64_t through, std::string& out);
  void on_credit(std::uint32_t bytes);
  void on_result(v1::Result& result);
  void on_disconnected(const Error& reason);
  // Fails all that is left.
  void on_closed(const Error& reason);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Call {
    v1::ClientFrame frame;  // Until it is sent.
    std::size_t cost;
    std::shared_ptr<Outcome> outcome;
  };

  bool wait_for_room(Lock& lock, Duration patience);
  bool await_results(Lock& lock, Deadline deadline);
  void check_payload(std::string_view payload) const;
  void submit(Lock& lock, v1::ClientFrame frame, std::shared_ptr<Outcome> outcome);
  void seal();
  bool take_parcel(Parcel& parcel, std::string& out);
  bool take_call(std::uint64_t id, Call& call, std::string& out);
  void fail_through(std::uint64_t id, const Error& error);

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
  std::uint64_t newest_id_ = 0;
  std::uint64_t sent_id_ = 0;
  std::size_t unsent_bytes_ = 0;
  std::size_t parcels_in_flight_ = 0;
  std::int64_t credit_ = 0;
  BrokerInfo broker_;
  v1::Limits limits_;
  std::optional<Error> refusal_;
};

}  // namespace holler::detail
