#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "holler/options.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

// Encodes messages into Publish frames. Consecutive messages with the same topic and options share
// a batch. The buffers are reused, so adding a message allocates nothing. Not thread-safe.
class PublishEncoder {
 public:
  // Whether a message can join the current batch, whose topic and options are validated already.
  bool continues_batch(std::string_view topic, const PublishOptions& options,
                       bool wants_outcome) const;
  // Whether the frame would stay within its target size, and within the broker's limits.
  bool has_room(std::string_view payload, const PublishOptions& options,
                std::size_t max_values) const;

  void start_batch(std::string_view topic, const PublishOptions& options, bool wants_outcome);
  void add(std::string_view payload);

  // About the size of the frame so far.
  std::size_t size() const { return size_; }
  // Returns the frame with its size prefix, and starts the next.
  std::string finish(std::uint64_t id);

 private:
  void end_batch();

  v1::Batch batch_;
  std::string batches_;  // The finished ones, as fields of a Publish.
  std::size_t size_ = 0;
  std::size_t values_ = 0;
  std::size_t outcomes_ = 0;
  bool tells_outcomes_ = false;  // Of the current batch.
};

void copy_headers(const Headers& from, google::protobuf::RepeatedPtrField<v1::Header>& to);

}  // namespace holler::detail
