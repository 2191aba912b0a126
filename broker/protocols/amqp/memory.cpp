#include <fmt/format.h>

#include "broker/protocols/amqp/session.h"

namespace holler::amqp {
namespace {

// Each with the longest names that it keeps.
constexpr std::size_t kChannelBytes = 2 * core::kKiB;
constexpr std::size_t kConsumerBytes = core::kKiB;
// Only a blocked session sets more aside, and it may keep that for hours.
constexpr std::size_t kMostDeferredAsInput = 512 * core::kKiB;
// Well above kMostHeldPerClient, so only deliveries that the engine has taken back can reach it.
constexpr std::size_t kMostUnsettled = 100'000;
constexpr std::size_t kMostUnsettledInFullMemory = 1000;

}  // namespace

void Session::count_memory(Channel& channel) {
  const std::size_t input = channel.input_memory();
  input_bytes_ += input - std::exchange(channel.counted_input, input);
  const std::size_t tags = channel.tag_memory();
  if (tags == channel.counted_tags) return;
  tag_bytes_ += tags - std::exchange(channel.counted_tags, tags);
  report_session_memory();
}

void Session::report_input_memory() {
  const std::size_t ahead = deferred_bytes_ - std::min(deferred_bytes_, kMostDeferredAsInput);
  if (std::exchange(read_ahead_, ahead) != ahead) report_session_memory();
  context_.flow().set_unfinished_input(
      splitter_.memory_used() + input_bytes_ + deferred_bytes_ - ahead,
      std::exchange(has_finished_publish_, false));
}

core::Refusal Session::report_session_memory() {
  return context_.flow().set_session_memory(channels_.size() * kChannelBytes +
                                            consumers_.size() * kConsumerBytes + tag_bytes_ +
                                            read_ahead_);
}

// A tag stays valid after its queue is deleted or its deadline passes, so it cannot be forgotten.
void Session::limit_unsettled() {
  Channel* worst = nullptr;
  std::size_t most = 0;
  std::size_t total = 0;
  for (auto& [number, channel] : channels_) {
    if (channel.state != Channel::State::kOpen) continue;
    const std::size_t count =
        channel.unsettled.size() + (channel.transaction ? channel.transaction->settled.size() : 0);
    total += count;
    if (count <= most) continue;
    most = count;
    worst = &channel;
  }
  if (worst == nullptr || total <= kMostUnsettledInFullMemory) return;
  if (total > kMostUnsettled) {
    fail(*worst, {Code::kPreconditionFailed,
                  fmt::format("over {} deliveries are unacknowledged; acknowledge also those whose "
                              "queue is gone or whose deadline has passed",
                              kMostUnsettled)});
  } else if (const auto refusal = report_session_memory()) {
    fail(*worst, {Code::kResourceError,
                  fmt::format("{} deliveries are unacknowledged, and {}", total, refusal->text)});
  }
}

// The socket may linger for seconds, and nothing is counted any more.
void Session::on_closed() {
  stage_ = Stage::kEnded;
  heartbeat_.reset();
  handshake_deadline_.reset();
  behind_.clear();
  label_.reset();
  sender_ = nullptr;
  // Exchanging, unlike assigning, also frees the capacity.
  std::exchange(splitter_, {});
  std::exchange(letters_, {});
  std::exchange(settlements_, {});
  std::exchange(confirms_due_, {});
  std::exchange(consumers_, {});
  std::exchange(channels_, {});
}

}  // namespace holler::amqp
