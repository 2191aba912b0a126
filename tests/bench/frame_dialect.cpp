#include "tests/bench/frame_dialect.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

#include "tests/bench/tape.h"

namespace holler::bench {
namespace {

constexpr std::size_t kFrameSize = 64 * kKiB;
constexpr std::size_t kWindow = 8 * kMiB;  // the client library's default
constexpr std::size_t kPingId = 1;

// Field numbers, as in frames.proto.
enum ClientKind { kPublish = 1, kWindowGrant, kHello, kSubscribe, kUnsubscribe };
enum ServerKind { kDelivery = 1, kCredit, kWelcome, kResult };
enum BatchField { kTopic = 1, kPayloads, kSizes };
constexpr int kBatches = 2;

constexpr char number_tag(int field) { return static_cast<char>(field * 8); }
constexpr char bytes_tag(int field) { return static_cast<char>(field * 8 + 2); }

void put_varint(std::string& out, std::size_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// Of a field with so many bytes in it.
std::size_t field_size(std::size_t size) {
  std::size_t head = 2;
  for (std::size_t rest = size; rest >= 0x80; rest >>= 7) ++head;
  return head + size;
}

void put_head(std::string& out, int field, std::size_t size) {
  put_varint(out += bytes_tag(field), size);
}

void put_bytes(std::string& out, int field, std::string_view value) {
  put_head(out, field, value.size());
  out += value;
}

// Builds the frames that are not sent for each message.
class Fields {
 public:
  Fields& number(int field, std::size_t value) {
    put_varint(bytes_ += number_tag(field), value);
    return *this;
  }
  Fields& text(int field, std::string_view value) {
    put_bytes(bytes_, field, value);
    return *this;
  }
  void send_as(ClientKind kind, std::string& out) const {
    put_varint(out, field_size(bytes_.size()));
    put_bytes(out, kind, bytes_);
  }

 private:
  std::string bytes_;
};

// Takes fields in the order of their numbers. One that is absent reads as 0, or as empty.
struct Reader {
  std::optional<std::size_t> varint() {
    std::size_t value = 0;
    for (std::size_t at = 0; at < std::min<std::size_t>(rest.size(), 10); ++at) {
      const auto byte = static_cast<unsigned char>(rest[at]);
      value |= std::size_t{byte & 0x7FU} << (7 * at);
      if (byte >= 0x80) continue;
      rest.remove_prefix(at + 1);
      return value;
    }
    return std::nullopt;
  }
  bool skip(char tag) {
    if (!rest.starts_with(tag)) return false;
    rest.remove_prefix(1);
    return true;
  }
  std::size_t number(int field) { return skip(number_tag(field)) ? varint().value() : 0; }
  std::string_view bytes(int field) {
    const std::size_t size = skip(bytes_tag(field)) ? varint().value() : 0;
    const std::string_view value = rest.substr(0, size);
    rest = rest.substr(size);
    return value;
  }

  std::string_view rest;
};

// Messages laid out as batches hold them, so that a batch is a slice of each tape.
struct Track {
  // Neighbours that can share a batch.
  struct Run {
    std::string topic;
    std::size_t subscription;
    std::size_t end;
  };

  void append(const Message& message, std::size_t subscription) {
    if (runs.empty() || runs.back().topic != message.topic ||
        runs.back().subscription != subscription) {
      runs.push_back({message.topic, subscription});
    }
    payloads.append(message.payload);
    std::string size;
    put_varint(size, message.payload.size());
    sizes.append(size);
    runs.back().end = payloads.size();
  }

  Tape payloads;
  Tape sizes;
  std::vector<Run> runs;
};

struct BatchView {
  std::string_view topic;
  std::string_view payloads;
  std::string_view sizes;  // empty for a single message

  [[nodiscard]] std::size_t encoded_size() const {
    return field_size(topic.size()) + field_size(payloads.size()) +
           (sizes.empty() ? 0 : field_size(sizes.size()));
  }
};

// A position on a track that is played in a loop.
class Playhead {
 public:
  explicit Playhead(const Track* track) : track_(track) {}

  // The next batch, of up to `count` messages and about `room` bytes. Lowers `count` to what it
  // has.
  BatchView play(std::size_t& count, std::size_t room) {
    count = std::min(count, run().end - next_);
    if (count > 1) count = std::clamp<std::size_t>(track_->payloads.fitting(next_, room), 1, count);
    const BatchView batch{run().topic, track_->payloads.slice(next_, count),
                          count > 1 ? track_->sizes.slice(next_, count) : ""};
    advance(count);
    return batch;
  }

  // Moves past the batch and returns its number of messages, or stays and returns 0.
  std::size_t accept(BatchView batch, std::size_t subscription) {
    if (track_->runs.empty()) return 0;
    Playhead ahead = *this;
    if (batch.sizes.empty()) batch.sizes = track_->sizes.slice(next_, 1);
    std::size_t total = 0;
    while (!batch.sizes.empty()) {
      const std::size_t count = ahead.accept_part(batch, subscription);
      if (count == 0) return 0;
      total += count;
    }
    if (!batch.payloads.empty()) return 0;
    *this = ahead;
    return total;
  }

 private:
  [[nodiscard]] const Track::Run& run() const { return track_->runs[run_]; }

  void advance(std::size_t count) {
    next_ += count;
    if (next_ == run().end && ++run_ == track_->runs.size()) next_ = run_ = 0;
  }

  // A batch may go on past the end of the track.
  std::size_t accept_part(BatchView& batch, std::size_t subscription) {
    if (batch.topic != run().topic || subscription != run().subscription ||
        !batch.payloads.starts_with(track_->payloads.slice(next_, 1).substr(0, kGlance))) {
      return 0;
    }
    std::size_t count = run().end - next_;
    if (count > 1) count = std::min(count, track_->sizes.fitting(next_, batch.sizes.size()));
    const std::string_view payloads = track_->payloads.slice(next_, count);
    const std::string_view sizes = track_->sizes.slice(next_, count);
    if (!batch.payloads.starts_with(payloads) || !batch.sizes.starts_with(sizes)) return 0;
    batch.payloads.remove_prefix(payloads.size());
    batch.sizes.remove_prefix(sizes.size());
    advance(count);
    return count;
  }

  static constexpr std::size_t kGlance = 8;  // rules out another publisher's batch cheaply

  const Track* track_;
  std::size_t next_ = 0;
  std::size_t run_ = 0;
};

class FrameSession final : public Session {
 public:
  FrameSession(const Track* feed, std::span<const Track> due) : Session(due.size()) {
    if (feed != nullptr) feed_.emplace(feed);
    for (const Track& track : due) due_.emplace_back(&track);
    Fields().text(1, "holler.v1").number(4, kWindow).send_as(kHello, output());
  }

  std::size_t read(std::string_view bytes) override {
    std::size_t used = 0;
    while (true) {
      Reader stream{bytes.substr(used)};
      const std::optional<std::size_t> size = stream.varint();
      if (!size || *size > stream.rest.size()) break;
      const std::size_t wire_size = bytes.size() - used - stream.rest.size() + *size;
      take_frame({stream.rest.substr(0, *size)}, wire_size);
      used += wire_size;
    }
    if (handled_ >= kWindow / 4) {
      Fields().number(1, std::exchange(handled_, 0)).send_as(kWindowGrant, output());
    }
    return used;
  }

  Batch publish(std::size_t at_most) override {
    if (!feed_ || credit_ <= 0) return {};
    batches_.clear();
    std::size_t messages = 0;
    std::size_t size = 0;
    // Stopping a little short keeps a sliver of a batch off the end of a full frame.
    while (messages < at_most && size < kFrameSize - kKiB) {
      std::size_t count = at_most - messages;
      size +=
          field_size(batches_.emplace_back(feed_->play(count, kFrameSize - size)).encoded_size());
      messages += count;
    }

    frame_.clear();
    put_varint(frame_, field_size(size));
    put_head(frame_, kPublish, size);
    for (const BatchView& batch : batches_) {
      put_head(frame_, kBatches, batch.encoded_size());
      put_bytes(frame_, kTopic, batch.topic);
      put_bytes(frame_, kPayloads, batch.payloads);
      if (!batch.sizes.empty()) put_bytes(frame_, kSizes, batch.sizes);
    }
    credit_ -= static_cast<std::int64_t>(frame_.size());
    return {frame_, messages};
  }

  // Ending a subscription that does not exist is answered in order, and needs no credit.
  bool ping() override {
    Fields().number(1, kPingId).send_as(kUnsubscribe, output());
    return true;
  }

 private:
  void require(bool holds, std::string_view otherwise) const {
    if (holds) return;
    throw std::runtime_error(
        fmt::format("after {} good deliveries came {}", delivered(), otherwise));
  }

  void take_frame(Reader frame, std::size_t wire_size) {
    const int kind = frame.rest.empty() ? 0 : frame.rest.front() / 8;
    Reader body{frame.bytes(kind)};
    require(frame.rest.empty(), "a malformed frame");
    if (kind == kDelivery) {
      take_delivery(body);
      handled_ += wire_size;
    } else if (kind == kCredit) {
      credit_ += static_cast<std::int64_t>(body.number(1));
    } else if (kind == kWelcome) {
      body.bytes(1);
      body.bytes(2);
      credit_ = static_cast<std::int64_t>(body.number(4));
    } else if (kind == kResult && body.number(1) == kPingId) {
      count_pong();
    } else {
      require(kind == kResult && body.rest.empty(), fmt::format("the error {}", body.rest));
    }
  }

  void take_delivery(Reader delivery) {
    const std::size_t subscription = delivery.number(1);
    do {
      Reader fields{delivery.bytes(kBatches)};
      const BatchView batch{fields.bytes(kTopic), fields.bytes(kPayloads), fields.bytes(kSizes)};
      require(fields.rest.empty() && take_batch(batch, subscription), "a batch that was not due");
    } while (!delivery.rest.empty());
  }

  // Any publisher's next messages may come, most likely those of the one last heard.
  bool take_batch(const BatchView& batch, std::size_t subscription) {
    for (std::size_t tried = 0; tried < due_.size(); ++tried) {
      if (const std::size_t count = due_[last_heard_].accept(batch, subscription); count > 0) {
        count_deliveries(last_heard_, count);
        return true;
      }
      if (++last_heard_ == due_.size()) last_heard_ = 0;
    }
    return false;
  }

  std::optional<Playhead> feed_;
  std::vector<BatchView> batches_;
  std::string frame_;
  std::int64_t credit_ = 0;

  std::vector<Playhead> due_;
  std::size_t last_heard_ = 0;
  std::size_t handled_ = 0;  // bytes of the window that have not been granted back
};

class FrameDialect final : public Dialect {
 public:
  explicit FrameDialect(const Workload& workload) : workload_(workload) {
    for (const Feed& feed : workload.feeds) {
      Track& track = feeds_.emplace_back();
      for (const Message& message : feed) track.append(message, 0);
    }
    for (const Audience& audience : workload.audiences) {
      std::vector<Track>& tracks = due_.emplace_back(audience.due.size());
      for (std::size_t publisher = 0; publisher < tracks.size(); ++publisher) {
        for (const Delivery& due : audience.due[publisher]) {
          tracks[publisher].append(workload.feeds[publisher][due.message], due.pattern + 1);
        }
      }
    }
  }

  std::unique_ptr<Session> publisher(std::size_t feed) override {
    return std::make_unique<FrameSession>(&feeds_[feed], std::span<const Track>());
  }

  std::unique_ptr<Session> subscriber(std::size_t audience) override {
    auto session = std::make_unique<FrameSession>(nullptr, due_[audience]);
    std::size_t subscription = 0;
    for (const std::string& pattern : workload_.audiences[audience].patterns) {
      Fields().number(2, ++subscription).text(3, pattern).send_as(kSubscribe, session->output());
    }
    return session;
  }

 private:
  const Workload& workload_;
  std::vector<Track> feeds_;
  std::vector<std::vector<Track>> due_;  // for each audience, from each publisher
};

}  // namespace

std::unique_ptr<Dialect> frame_dialect(const Workload& workload) {
  return std::make_unique<FrameDialect>(workload);
}

}  // namespace holler::bench
