#include "client/src/send/publish_encoder.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>

#include "client/src/deadline.h"
#include "proto/codec.h"

namespace holler::detail {
namespace {

constexpr std::size_t kTargetFrameSize = 64 * 1024;
constexpr std::size_t kFieldOverhead = 4;  // A tag and a size.

constexpr char varint_tag(int field) { return static_cast<char>(field * 8); }
constexpr char delimited_tag(int field) { return static_cast<char>(field * 8 + 2); }

void append_varint(std::uint64_t value, std::string& out) {
  std::array<std::uint8_t, 10> bytes{};
  out.append(bytes.data(),
             google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()));
}

bool is_for_queues(const PublishOptions& options) {
  return options.delay > Duration::zero() || !options.id.empty() || !options.key.empty() ||
         options.priority != 0 || options.require_queue;
}

// An id names one message, so it shares its batch with none.
bool can_share(const v1::Batch& batch, const PublishOptions& options) {
  if (!batch.has_options()) return !is_for_queues(options);
  const v1::QueueOptions& packed = batch.options();
  return packed.id().empty() && options.id.empty() && packed.key() == options.key &&
         packed.delay_ms() == wire_milliseconds(options.delay) &&
         packed.priority() == options.priority && packed.require_queue() == options.require_queue;
}

// What a batch counts towards the broker's limit on protobuf values in a frame: itself and its
// four fields, the queue options and their six, and each header and its two.
std::size_t values_of_batch(const PublishOptions& options) {
  return 12 + 3 * options.headers.size();
}

}  // namespace

void copy_headers(const Headers& from, google::protobuf::RepeatedPtrField<v1::Header>& to) {
  for (const auto& [name, value] : from) {
    v1::Header& header = *to.Add();
    header.set_name(name);
    header.set_value(value);
  }
}

bool PublishEncoder::continues_batch(std::string_view topic, const PublishOptions& options,
                                     bool wants_outcome) const {
  return !batch_.sizes().empty() && batch_.topic() == topic && tells_outcomes_ == wants_outcome &&
         batch_.reply() == options.reply_topic && can_share(batch_, options) &&
         std::ranges::equal(batch_.headers(), options.headers,
                            [](const v1::Header& packed, const Header& header) {
                              return packed.name() == header.name && packed.value() == header.value;
                            });
}

bool PublishEncoder::has_room(std::string_view payload, const PublishOptions& options,
                              std::size_t max_values) const {
  constexpr std::size_t kOtherValues = 3;  // The Publish, its id, and this message's size.
  return size_ + payload.size() <= kTargetFrameSize && outcomes_ < wire::kMaxOutcomes &&
         values_ + values_of_batch(options) + kOtherValues <= max_values;
}

void PublishEncoder::start_batch(std::string_view topic, const PublishOptions& options,
                                 bool wants_outcome) {
  end_batch();
  tells_outcomes_ = wants_outcome;
  batch_.mutable_topic()->assign(topic);
  batch_.set_reply(options.reply_topic);
  copy_headers(options.headers, *batch_.mutable_headers());
  if (is_for_queues(options) || wants_outcome) {
    v1::QueueOptions& packed = *batch_.mutable_options();
    packed.set_delay_ms(wire_milliseconds(options.delay));
    packed.set_id(options.id);
    packed.set_key(options.key);
    packed.set_priority(options.priority);
    packed.set_require_queue(options.require_queue);
    packed.set_tell_outcome(wants_outcome);
    size_ += options.id.size() + options.key.size();
  }
  values_ += values_of_batch(options);
  size_ += values_of_batch(options) * kFieldOverhead + topic.size() + options.reply_topic.size();
  for (const auto& [name, value] : options.headers) size_ += name.size() + value.size();
}

void PublishEncoder::add(std::string_view payload) {
  batch_.mutable_payloads()->append(payload);
  batch_.add_sizes(static_cast<std::uint32_t>(payload.size()));
  size_ += payload.size() + 2;
  ++values_;
  if (tells_outcomes_) ++outcomes_;
}

void PublishEncoder::end_batch() {
  if (batch_.sizes().empty()) return;
  batches_ += delimited_tag(v1::Publish::kBatchesFieldNumber);
  wire::append_frame(batch_, batches_);
  batch_.Clear();
}

// The envelope is written here because a generated Publish would allocate for every batch.
std::string PublishEncoder::finish(std::uint64_t id) {
  end_batch();
  batches_ += varint_tag(v1::Publish::kIdFieldNumber);
  append_varint(id, batches_);

  std::string head(1, delimited_tag(v1::ClientFrame::kPublishFieldNumber));
  append_varint(batches_.size(), head);
  std::string frame;
  append_varint(head.size() + batches_.size(), frame);
  frame.append(head).append(batches_);
  batches_.clear();
  size_ = values_ = outcomes_ = 0;
  return frame;
}

}  // namespace holler::detail
