#include "tests/bench/queue_session.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "tests/bench/wires.h"

namespace holler::bench {
namespace {

[[noreturn]] void reject(std::string_view line) {
  throw std::runtime_error(fmt::format("the broker sent {:?}", line));
}

std::uint64_t number_after(std::string_view line, std::string_view label) {
  const std::size_t start = line.find(label);
  if (start == std::string_view::npos) reject(line);
  const std::string_view rest = line.substr(start + label.size());
  std::uint64_t number = 0;
  if (std::from_chars(rest.data(), rest.data() + rest.size(), number).ec != std::errc()) {
    reject(line);
  }
  return number;
}

// No payload of a feed has a line end in it, so Redis's replies can be read by lines too.
class LineByLine : public QueueSession {
 public:
  std::size_t read(std::string_view bytes) final {
    std::size_t used = 0;
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n', used)) {
      take_line(bytes.substr(used, end - used));
      used = end + 1;
    }
    return used;
  }

 protected:
  using QueueSession::QueueSession;

 private:
  virtual void take_line(std::string_view line) = 0;
};

class HollerSession : public LineByLine {
 public:
  HollerSession(const Feed& feed, std::string_view opening,
                std::string (*encode_publish)(const Message&) = line_publish)
      : LineByLine(feed, encode_publish) {
    output() = fmt::format("MODE raw\n{}\n", opening);
  }

  bool ping() override {
    output() += "QUEUES\n";
    return true;
  }

 private:
  void take_line(std::string_view line) override {
    if (line.starts_with("+OK published") || line == "+OK done") {
      count_confirms(1);
    } else if (line.starts_with("JOB;")) {
      acknowledge(line);
    } else if (line.starts_with("+INFO bench ")) {
      note_stored(number_after(line, " waiting=") + number_after(line, " delayed=") +
                  number_after(line, " held="));
    } else if (!line.starts_with("+OK") && !line.starts_with("+INFO")) {
      reject(line);
    }
  }

  void acknowledge(std::string_view job) {
    const std::size_t topic = job.find(' ') + 1;
    const std::size_t payload = job.find(' ', topic) + 1;
    take_job(job.substr(topic, payload - 1 - topic), job.substr(payload));
    const std::size_t id = job.find(";id=") + 4;
    output().append("ACK ").append(job.substr(id, job.find_first_of("; ", id) - id)) += '\n';
  }
};

class KeyedProducer final : public HollerSession {
 public:
  explicit KeyedProducer(const Feed& feed) : HollerSession(feed, "QUEUE bench bench", encode) {}

 private:
  static constexpr std::string_view kStart = "PUBLISH;key=one;id=";

  static std::string encode(const Message& message) {
    return fmt::format("{}{:012} {} {}\n", kStart, 0, message.topic, message.payload);
  }
  void prepare(std::span<char> publish) override {
    fmt::format_to(publish.subspan(kStart.size()).data(), "{:012}", ++last_id_);
  }

  std::uint64_t last_id_ = 0;
};

// A ping publishes to a second topic with history. Its seq tells how many came before it.
class HistoryProducer final : public LineByLine {
 public:
  explicit HistoryProducer(const Feed& feed) : LineByLine(feed, line_publish) {
    output() = "MODE raw\nKEEP;count=1000000000 bench\nKEEP ping\nSUBSCRIBE ping\n";
  }

  bool ping() override {
    output() += "PUBLISH ping x\n";
    return true;
  }

 private:
  void take_line(std::string_view line) override {
    if (line == "+OK published to bench") {
      count_confirms(1);
    } else if (line.starts_with("MESSAGE;")) {
      const std::uint64_t seq = number_after(line, "seq=");
      if (pings_ == 0) first_seq_ = seq;
      note_stored(seq - first_seq_ - pings_++);
    } else if (!line.starts_with("+OK")) {
      reject(line);
    }
  }

  std::uint64_t first_seq_ = 0;
  std::uint64_t pings_ = 0;
};

std::string xadd(const Message& message) {
  return resp_array({"XADD", message.topic, "*", "p", message.payload});
}

class RedisProducer final : public LineByLine {
 public:
  explicit RedisProducer(const Feed& feed) : LineByLine(feed, xadd) {
    output() = "XGROUP CREATE bench workers 0 MKSTREAM\r\n";
  }

  bool ping() override {
    output() += "XLEN bench\r\n";
    return true;
  }
  [[nodiscard]] bool keeps_finished_jobs() const override { return true; }

 private:
  void take_line(std::string_view line) override {
    if (std::exchange(id_follows_, line.starts_with('$'))) {
      count_confirms(1);
    } else if (line.starts_with(':')) {
      note_stored(number_after(line, ":"));
    } else if (!id_follows_ && line != "+OK\r") {
      reject(line);
    }
  }

  bool id_follows_ = false;
};

// Sends one XACK for all the jobs of a read, and the next read with it, so the two share a sync.
class RedisWorker final : public LineByLine {
 public:
  explicit RedisWorker(const Feed& feed) : LineByLine(feed, xadd) { ask_for_jobs(); }

  bool ping() override { return false; }

 private:
  void ask_for_jobs() {
    output() += fmt::format("XREADGROUP GROUP workers one COUNT {} BLOCK 0 STREAMS bench >\r\n",
                            kJobsInFlight);
  }

  void take_line(std::string_view line) override {
    line.remove_suffix(1);
    if (std::exchange(string_follows_, false)) {
      take_string(line);
    } else if (line.starts_with('$')) {
      string_follows_ = true;
    } else if (line.starts_with('*')) {
      items_left_ += number_after(line, "*") - 1;
    } else if (line.starts_with(':')) {
      count_confirms(number_after(line, ":"));
    } else {
      reject(line);
    }
  }

  // A read's strings are the stream's name, and then an id, a field and a value for each job.
  void take_string(std::string_view text) {
    if (strings_ == 0) {
      stream_ = text;
    } else if (strings_ % 3 == 1) {
      ids_ += fmt::format("${}\r\n{}\r\n", text.size(), text);
    } else if (strings_ % 3 == 0) {
      take_job(stream_, text);
    }
    ++strings_;
    if (--items_left_ > 0) return;

    output() += fmt::format("*{}\r\n$4\r\nXACK\r\n$5\r\nbench\r\n$7\r\nworkers\r\n{}",
                            3 + (strings_ / 3), ids_);
    ask_for_jobs();
    ids_.clear();
    strings_ = 0;
    items_left_ = 1;
  }

  bool string_follows_ = false;
  std::uint64_t items_left_ = 1;  // of the nested arrays that answer a read
  std::size_t strings_ = 0;
  std::string stream_;
  std::string ids_;
};

}  // namespace

QueueSession::QueueSession(const Feed& feed, std::string (*encode_publish)(const Message&))
    : Session(1), feed_(feed) {
  for (const Message& message : feed) starts_.push_back((tape_ += encode_publish(message)).size());
}

Batch QueueSession::publish(std::size_t at_most) {
  const std::size_t first = next_;
  const std::size_t end = std::min(first + at_most, feed_.size());
  next_ = end % feed_.size();
  for (std::size_t at = first; at < end; ++at) {
    prepare({&tape_[starts_[at]], starts_[at + 1] - starts_[at]});
  }
  return {std::string_view(tape_).substr(starts_[first], starts_[end] - starts_[first]),
          end - first};
}

void QueueSession::note_stored(std::uint64_t count) {
  stored_ = count;
  count_pong();
}

void QueueSession::take_job(std::string_view topic, std::string_view payload) {
  const Message& due = feed_[delivered() % feed_.size()];
  if (topic != due.topic || payload != due.payload) {
    throw std::runtime_error(fmt::format("job {} was {:?} {:?}, but {:?} was due", delivered(),
                                         topic, payload, due.payload));
  }
  count_deliveries(0, 1);
}

std::unique_ptr<QueueSession> holler_producer(const Feed& feed) {
  return std::make_unique<HollerSession>(feed, "QUEUE bench bench");
}

std::unique_ptr<QueueSession> holler_keyed_producer(const Feed& feed) {
  return std::make_unique<KeyedProducer>(feed);
}

std::unique_ptr<QueueSession> holler_history_producer(const Feed& feed) {
  return std::make_unique<HistoryProducer>(feed);
}

std::unique_ptr<QueueSession> holler_worker(const Feed& feed) {
  return std::make_unique<HollerSession>(feed,
                                         fmt::format("CONSUME;prefetch={} bench", kJobsInFlight));
}

std::unique_ptr<QueueSession> redis_producer(const Feed& feed) {
  return std::make_unique<RedisProducer>(feed);
}

std::unique_ptr<QueueSession> redis_worker(const Feed& feed) {
  return std::make_unique<RedisWorker>(feed);
}

}  // namespace holler::bench
