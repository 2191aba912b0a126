// Just enough AMQP 0-9-1 to fill and empty one queue. librabbitmq makes a system call for each
// message, and would be the slowest part.
#include <fmt/format.h>

#include <stdexcept>

#include "tests/bench/queue_session.h"

namespace holler::bench {
namespace {

using std::string_literals::operator""s;

// The class is in the upper half.
enum class Method : std::uint32_t {
  kStart = 0x0A000A,
  kStartOk = 0x0A000B,
  kTune = 0x0A001E,
  kTuneOk = 0x0A001F,
  kOpen = 0x0A0028,
  kOpenOk = 0x0A0029,
  kChannelOpen = 0x14000A,
  kChannelOpenOk = 0x14000B,
  kDeclare = 0x32000A,
  kDeclareOk = 0x32000B,
  kConsume = 0x3C0014,
  kConsumeOk = 0x3C0015,
  kPublish = 0x3C0028,
  kDeliver = 0x3C003C,
  kAck = 0x3C0050,
  kSelect = 0x55000A,
  kSelectOk = 0x55000B,
};

enum class Part : std::uint8_t { kConfirmedProducer, kTransientProducer, kConsumer };

constexpr char kMethodFrame = 1;
constexpr char kHeaderFrame = 2;
constexpr char kBodyFrame = 3;
constexpr std::size_t kFrameHead = 7;  // type, channel and size
constexpr std::uint64_t kChannel = 1;

std::string number(std::uint64_t value, std::size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; value >>= 8U) bytes[--size] = static_cast<char>(value & 0xFFU);
  return bytes;
}

std::uint64_t number_in(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

std::string short_string(std::string_view text) { return number(text.size(), 1).append(text); }
std::string long_string(std::string_view text) { return number(text.size(), 4).append(text); }

std::string frame(char type, std::uint64_t channel, std::string_view body) {
  return type + number(channel, 2) + long_string(body) + '\xCE';
}

std::string call(Method method, std::uint64_t channel, const std::string& arguments) {
  return frame(kMethodFrame, channel, number(static_cast<std::uint32_t>(method), 4) + arguments);
}

// Through the default exchange, with the delivery mode as its one property.
template <char kMode>
std::string basic_publish(const Message& message) {
  return call(Method::kPublish, kChannel, number(0, 3) + short_string(message.topic) + '\0') +
         frame(kHeaderFrame, kChannel,
               "\0\x3C\0\0"s + number(message.payload.size(), 8) + "\x10\0"s + kMode) +
         frame(kBodyFrame, kChannel, message.payload);
}

class AmqpSession final : public QueueSession {
 public:
  AmqpSession(const Feed& feed, Part part)
      : QueueSession(feed, part == Part::kConfirmedProducer ? basic_publish<2> : basic_publish<1>),
        part_(part) {
    output() = "AMQP\0\0\x09\x01"s;
  }

  // Declaring the queue again gives its length.
  bool ping() override {
    const std::string durable_quorum =
        '\2' + long_string(short_string("x-queue-type") + 'S' + long_string("quorum"));
    const std::string transient_classic = '\0' + long_string("");
    *outbox_ += call(Method::kDeclare, kChannel,
                     number(0, 2) + short_string("bench") +
                         (part_ == Part::kConfirmedProducer ? durable_quorum : transient_classic));
    return true;
  }

  std::size_t read(std::string_view bytes) override {
    std::string_view rest = bytes;
    while (rest.size() >= kFrameHead) {
      const std::size_t size = number_in(rest.substr(3, 4));
      if (rest.size() <= kFrameHead + size) break;
      const std::string_view body = rest.substr(kFrameHead, size);
      if (rest.front() == kMethodFrame) {
        take(static_cast<Method>(number_in(body.substr(0, 4))), body.substr(4));
      } else if (rest.front() == kBodyFrame) {
        take_job(key_, body);
      }
      rest.remove_prefix(kFrameHead + size + 1);
    }
    return bytes.size() - rest.size();
  }

 private:
  void take(Method method, std::string_view arguments) {
    switch (method) {
      case Method::kStart:
        output() += call(Method::kStartOk, 0,
                         long_string("") + short_string("PLAIN") + long_string("\0guest\0guest"s) +
                             short_string("en_US"));
        break;
      case Method::kTune:  // its own limits, and no heartbeats
        output() += call(Method::kTuneOk, 0, std::string(arguments.substr(0, 6)) + number(0, 2));
        output() += call(Method::kOpen, 0, short_string("/") + number(0, 2));
        break;
      case Method::kOpenOk:
        output() += call(Method::kChannelOpen, kChannel, number(0, 1));
        break;
      case Method::kChannelOpenOk:
        if (part_ == Part::kConfirmedProducer) {
          output() += call(Method::kSelect, kChannel, number(0, 1));
        } else if (part_ == Part::kConsumer) {
          const char no_ack = 2;
          output() += call(
              Method::kConsume, kChannel,
              number(0, 2) + short_string("bench") + short_string("c") + no_ack + long_string(""));
        }
        output() += before_open_;
        outbox_ = &output();
        break;
      case Method::kSelectOk:
      case Method::kConsumeOk:
        break;
      case Method::kDeliver:  // the key follows the tag "c", a number, a flag and no exchange
        key_ = arguments.substr(13);
        break;
      case Method::kDeclareOk:  // ends with the counts of messages and consumers
        note_stored(number_in(arguments.substr(arguments.size() - 8, 4)));
        break;
      case Method::kAck:
        count_confirms(arguments.ends_with('\0') ? 1
                                                 : number_in(arguments.substr(0, 8)) - confirmed());
        break;
      default:
        throw std::runtime_error(fmt::format("the broker sent method {:06X}: {:?}",
                                             static_cast<std::uint32_t>(method), arguments));
    }
  }

  Part part_;
  std::string key_;  // of the message that is coming
  std::string before_open_;
  std::string* outbox_ = &before_open_;
};

}  // namespace

std::unique_ptr<QueueSession> amqp_producer(const Feed& feed) {
  return std::make_unique<AmqpSession>(feed, Part::kConfirmedProducer);
}

std::unique_ptr<QueueSession> amqp_transient_producer(const Feed& feed) {
  return std::make_unique<AmqpSession>(feed, Part::kTransientProducer);
}

std::unique_ptr<QueueSession> amqp_consumer(const Feed& feed) {
  return std::make_unique<AmqpSession>(feed, Part::kConsumer);
}

}  // namespace holler::bench
