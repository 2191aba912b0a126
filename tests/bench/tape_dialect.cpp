#include "tests/bench/tape_dialect.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "tests/bench/tape.h"

namespace holler::bench {
namespace {

// A position on a tape that is played in a loop.
struct Cursor {
  const Tape* tape = nullptr;
  std::size_t publisher = 0;
  std::size_t next = 0;

  [[nodiscard]] std::string_view peek(std::size_t count) const { return tape->slice(next, count); }
  void advance(std::size_t count) {
    next += count;
    if (next == tape->size()) next = 0;
  }
};

std::string excerpt(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes.substr(0, 80)) {
    const bool printable = byte >= ' ' && byte <= '~';
    text += printable ? std::string(1, byte)
                      : fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return text;
}

// The size of the reply that `bytes` starts with, or 0 if it has not all arrived.
std::size_t reply_size(const Reply& reply, std::string_view bytes) {
  std::size_t size = reply.start.size() + reply.more_bytes;
  for (std::size_t line = 0; line < reply.more_lines; ++line) {
    const std::size_t end = bytes.find('\n', size);
    if (end == std::string_view::npos) return 0;
    size = end + 1;
  }
  return size <= bytes.size() ? size : 0;
}

class TapeSession final : public Session {
 public:
  TapeSession(const Wire& wire, const Wire::Side& side, std::size_t connection, const Tape* feed,
              std::span<const Tape> due)
      : Session(due.size()), replies_(wire.replies), ping_(side.ping), feed_{feed} {
    output() = side.greeting(connection);
    for (std::size_t publisher = 0; publisher < due.size(); ++publisher) {
      if (due[publisher].size() > 0) due_.push_back({&due[publisher], publisher});
    }
  }

  std::size_t read(std::string_view bytes) override {
    std::string_view rest = bytes;
    while (!rest.empty()) {
      std::size_t used = due_.size() == 1 ? take_run(rest) : take_interleaved(rest);
      if (used == 0) used = take_reply(rest);
      if (used == 0) break;
      rest.remove_prefix(used);
    }
    return bytes.size() - rest.size();
  }

  Batch publish(std::size_t at_most) override {
    if (feed_.tape == nullptr) return {};
    const std::size_t count = std::min(at_most, feed_.tape->size() - feed_.next);
    const Batch batch{feed_.peek(count), count};
    feed_.advance(count);
    return batch;
  }

  bool ping() override {
    output() += ping_;
    return !ping_.empty();
  }

 private:
  std::size_t take(Cursor& cursor, std::size_t count, std::string_view bytes) {
    const std::string_view expected = cursor.peek(count);
    if (!bytes.starts_with(expected)) return 0;
    cursor.advance(count);
    count_deliveries(cursor.publisher, count);
    return expected.size();
  }

  // From one publisher a whole read is one comparison. Halving finds a reply in the middle of it.
  std::size_t take_run(std::string_view bytes) {
    Cursor& cursor = due_.front();
    for (auto count = cursor.tape->fitting(cursor.next, bytes.size()); count > 0; count /= 2) {
      if (const std::size_t used = take(cursor, count, bytes); used > 0) return used;
    }
    return 0;
  }

  // Any publisher's next message may come, most likely that of the one last heard.
  std::size_t take_interleaved(std::string_view bytes) {
    for (std::size_t tried = 0; tried < due_.size(); ++tried) {
      if (const std::size_t used = take(due_[last_heard_], 1, bytes); used > 0) return used;
      if (++last_heard_ == due_.size()) last_heard_ = 0;
    }
    return 0;
  }

  // Returns 0 if the bytes are the beginning of something that is due.
  std::size_t take_reply(std::string_view bytes) {
    for (const Reply& reply : replies_) {
      if (!bytes.starts_with(reply.start) && !reply.start.starts_with(bytes)) continue;
      const std::size_t size = reply_size(reply, bytes);
      if (size == 0) return 0;
      if (reply.is_pong) count_pong();
      output() += reply.answer;
      return size;
    }
    const auto begun = [bytes](const Cursor& cursor) { return cursor.peek(1).starts_with(bytes); };
    if (std::ranges::any_of(due_, begun)) return 0;
    throw std::runtime_error(fmt::format(R"(after {} good deliveries came "{}" instead of "{}")",
                                         delivered(), excerpt(bytes),
                                         due_.empty() ? "" : excerpt(due_[last_heard_].peek(1))));
  }

  std::span<const Reply> replies_;
  std::string_view ping_;
  Cursor feed_;
  std::vector<Cursor> due_;
  std::size_t last_heard_ = 0;
};

class TapeDialect final : public Dialect {
 public:
  TapeDialect(const Wire& wire, const Workload& workload) : wire_(wire) {
    for (const Feed& feed : workload.feeds) {
      Tape& tape = feeds_.emplace_back();
      for (const Message& message : feed) tape.append(wire.publish(message));
    }
    for (const Audience& audience : workload.audiences) {
      audiences_.push_back(encode(audience, workload.feeds));
    }
  }

  std::unique_ptr<Session> publisher(std::size_t feed) override {
    return std::make_unique<TapeSession>(wire_, wire_.publisher, connections_++, &feeds_[feed],
                                         std::span<const Tape>());
  }

  std::unique_ptr<Session> subscriber(std::size_t audience) override {
    auto session = std::make_unique<TapeSession>(wire_, wire_.subscriber, connections_++, nullptr,
                                                 audiences_[audience].due);
    session->output() += audiences_[audience].subscriptions;
    return session;
  }

 private:
  struct EncodedAudience {
    std::string subscriptions;
    std::vector<Tape> due;
  };

  [[nodiscard]] EncodedAudience encode(const Audience& audience,
                                       const std::vector<Feed>& feeds) const {
    EncodedAudience encoded;
    for (std::size_t index = 0; index < audience.patterns.size(); ++index) {
      encoded.subscriptions += wire_.subscribe(audience.patterns[index], index);
    }
    for (std::size_t publisher = 0; publisher < audience.due.size(); ++publisher) {
      Tape& tape = encoded.due.emplace_back();
      for (const auto& [message, pattern] : audience.due[publisher]) {
        tape.append(wire_.delivery(feeds[publisher][message], audience.patterns[pattern], pattern));
      }
    }
    return encoded;
  }

  const Wire& wire_;
  std::vector<Tape> feeds_;
  std::vector<EncodedAudience> audiences_;
  std::size_t connections_ = 0;
};

}  // namespace

std::unique_ptr<Dialect> tape_dialect(const Wire& wire, const Workload& workload) {
  return std::make_unique<TapeDialect>(wire, workload);
}

std::unique_ptr<Session> bystander_session(const Wire& wire) {
  return std::make_unique<TapeSession>(wire, wire.publisher, 0, nullptr, std::span<const Tape>());
}

}  // namespace holler::bench
