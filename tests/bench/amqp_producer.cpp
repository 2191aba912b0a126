// Just enough AMQP 0-9-1 to publish to a quorum queue. A client library would send each frame by
// itself, where the other brokers get whole batches.
#include <fmt/core.h>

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
  kPublish = 0x3C0028,
  kAck = 0x3C0050,
  kSelect = 0x55000A,
  kSelectOk = 0x55000B,
};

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
  return frame(1, channel, number(static_cast<std::uint32_t>(method), 4) + arguments);
}

// Through the default exchange, with the one property "persistent".
std::string basic_publish(const Message& message) {
  return call(Method::kPublish, kChannel, number(0, 3) + short_string(message.topic) + '\0') +
         frame(2, kChannel, "\0\x3C\0\0"s + number(message.payload.size(), 8) + "\x10\0\x02"s) +
         frame(3, kChannel, message.payload);
}

class AmqpProducer final : public QueueSession {
 public:
  explicit AmqpProducer(const Feed& feed) : QueueSession(feed, basic_publish) {
    output() = "AMQP\0\0\x09\x01"s;
  }

  // Declaring the queue again gives its length.
  bool ping() override {
    const char durable = 2;
    *outbox_ += call(Method::kDeclare, kChannel,
                     number(0, 2) + short_string("bench") + durable +
                         long_string(short_string("x-queue-type") + 'S' + long_string("quorum")));
    return true;
  }

  std::size_t read(std::string_view bytes) override {
    std::string_view rest = bytes;
    while (rest.size() >= kFrameHead) {
      const std::size_t size = number_in(rest.substr(3, 4));
      if (rest.size() <= kFrameHead + size) break;
      take(static_cast<Method>(number_in(rest.substr(kFrameHead, 4))),
           rest.substr(kFrameHead + 4, size - 4));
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
        output() += call(Method::kSelect, kChannel, number(0, 1));
        break;
      case Method::kSelectOk:
        output() += before_open_;
        outbox_ = &output();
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

  std::string before_open_;
  std::string* outbox_ = &before_open_;
};

}  // namespace

std::unique_ptr<QueueSession> rabbitmq_producer(const Feed& feed) {
  return std::make_unique<AmqpProducer>(feed);
}

}  // namespace holler::bench
