#include "broker/protocols/amqp/deferred_frames.h"

#include "broker/core/text/units.h"
#include "broker/protocols/amqp/codec/methods.h"

namespace holler::amqp {
namespace {

constexpr std::size_t kChunkSize = 16 * core::kKiB;

}  // namespace

void DeferredFrames::push(const Frame& frame) {
  const std::size_t size = frame.payload.size() + kFrameOverhead;
  if (chunks_.empty() || chunks_.back().size() + size > kChunkSize) {
    chunks_.emplace_back().reserve(size);
  } else {
    memory_ -= chunks_.back().capacity();
  }
  std::string& chunk = chunks_.back();
  append_frame(chunk, frame.type, frame.channel, [&](Writer&) { chunk.append(frame.payload); });
  memory_ += chunk.capacity();
  if (frame.method() == ChannelClose::kId) ++channel_closes_;
  if (!is_part_of_publish(frame.method())) ++other_methods_;
}

Frame DeferredFrames::front() const {
  std::string_view rest = std::string_view(chunks_.front()).substr(popped_);
  Frame frame;
  Splitter().next(rest, rest.size(), frame);
  return frame;
}

void DeferredFrames::pop() {
  const Frame frame = front();
  if (frame.method() == ChannelClose::kId) --channel_closes_;
  if (!is_part_of_publish(frame.method())) --other_methods_;
  popped_ += frame.payload.size() + kFrameOverhead;
  if (popped_ < chunks_.front().size()) return;
  memory_ -= chunks_.front().capacity();
  chunks_.pop_front();
  popped_ = 0;
}

}  // namespace holler::amqp
