#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/bench/dialect.h"

namespace holler::bench {

// A producer or a worker of the durable queue "bench". A worker's deliveries are its jobs, each of
// which it acknowledges. A ping asks how many jobs are stored.
class QueueSession : public Session {
 public:
  Batch publish(std::size_t at_most) final;

  // The publishes of a producer, or the acknowledgements of a worker, that the broker has synced.
  [[nodiscard]] std::uint64_t confirmed() const { return confirmed_; }
  // As of the last pong.
  [[nodiscard]] std::uint64_t stored() const { return stored_; }
  // Whether stored() still counts a job once it is acknowledged.
  [[nodiscard]] virtual bool keeps_finished_jobs() const { return false; }

 protected:
  QueueSession(const Feed& feed, std::string (*encode_publish)(const Message&));

  // May change one encoded publish in place, each time before it is sent.
  virtual void prepare(std::span<char> /*publish*/) {}
  void count_confirms(std::uint64_t count) { confirmed_ += count; }
  void note_stored(std::uint64_t count);
  // Throws unless the job is the next of the feed.
  void take_job(std::string_view topic, std::string_view payload);

 private:
  const Feed& feed_;
  std::string tape_;                    // the feed, encoded
  std::vector<std::size_t> starts_{0};  // of each publish on the tape, and then its end
  std::size_t next_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t stored_ = 0;
};

// How many publishes a producer may have unconfirmed, and how many jobs a worker asks for.
inline constexpr std::size_t kJobsInFlight = 1000;

// A producer declares the queue, which exists once its first ping is answered.
using MakeQueueSession = std::unique_ptr<QueueSession>(const Feed&);
MakeQueueSession holler_producer;
MakeQueueSession holler_keyed_producer;    // Each job has an id of its own, and all have one key.
MakeQueueSession holler_history_producer;  // It has history in place of the queue.
MakeQueueSession holler_worker;
MakeQueueSession redis_producer;
MakeQueueSession redis_worker;
MakeQueueSession amqp_producer;
// These two share a queue that is not durable, and nothing is confirmed or acknowledged.
MakeQueueSession amqp_transient_producer;
MakeQueueSession amqp_consumer;

}  // namespace holler::bench
