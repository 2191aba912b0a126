#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "client/src/jobs/lease.h"
#include "holler/message.h"

namespace holler::v1 {
class Batch;
class Job;
class Reply;
}  // namespace holler::v1

namespace holler::detail {

// Identifies a delivered job. The id is valid only on the connection that delivered it.
struct JobRef {
  std::uint64_t id = 0;
  std::uint64_t connection = 0;  // The client numbers its connections from 1.
  std::uint32_t attempt = 0;
  std::uint64_t lasting_id = 0;
  std::shared_ptr<Lease> lease{};  // Null if the job is not held, or is given back unseen.

  void count_as_settled() const {
    if (lease) lease->set_stage(Lease::Stage::kSettled);
  }
};

// Messages that arrived together. Every Message holds a reference to its batch.
struct Batch {
  std::string topic;
  std::string reply_topic;
  Headers headers;
  std::string payloads;
  std::vector<std::uint32_t> sizes;  // If empty, `payloads` is a single one.
  std::vector<std::uint64_t> seqs;   // Empty unless history keeps them.
  JobRef job;                        // Set if the batch is a single job.
  std::string speaker;
  std::uint64_t stored_at_ms = 0;
};

// Iterates over a batch by updating one Message in place, so that a step changes no reference
// count.
class BatchCursor {
 public:
  // All take the payloads out of their argument, and start at the first message.
  explicit BatchCursor(v1::Batch& batch);
  explicit BatchCursor(v1::Reply& reply);
  BatchCursor(v1::Job& job, std::uint64_t connection, std::shared_ptr<Lease> lease = nullptr);

  const Message& message() const { return message_; }
  const Batch& batch() const { return *message_.batch_; }

  // False if that was the last.
  bool advance() {
    const auto& sizes = message_.batch_->sizes;
    if (++index_ >= sizes.size()) return false;
    message_.payload_ = {message_.payload_.data() + message_.payload_.size(), sizes[index_]};
    if (index_ < batch().seqs.size()) message_.seq_ = batch().seqs[index_];
    return true;
  }

  // About how much memory the whole batch takes.
  std::size_t cost() const;

 private:
  explicit BatchCursor(Batch batch);

  Message message_;
  std::size_t index_ = 0;
};

}  // namespace holler::detail
