#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "broker/protocols/amqp/codec/frames.h"
#include "broker/protocols/amqp/codec/methods.h"
#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/amqp/codec/table.h"
#include "tests/support/broker.h"
#include "tests/support/line_client.h"

namespace holler::test {

// The broker has closed the channel or the connection. what() is as in "channel 404 NOT_FOUND -
// ...".
class AmqpClosed : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

struct AmqpLogin {
  std::string user = "guest";
  std::string password = "secret";
  std::string name;
  std::string virtual_host = "/";
  std::uint32_t frame_max = 131072;
  std::uint16_t heartbeat = 0;
  std::optional<int> receive_buffer;
};

// A blocking client that sends whatever frames it is told to. It begins with channel 1 open.
// What it returns points into frames that it keeps. One thread may send while another reads.
class AmqpClient {
 public:
  struct Content {
    amqp::Properties properties;
    std::string body;
  };

  explicit AmqpClient(const Broker& broker, const AmqpLogin& login = {});

  static Endpoint endpoint_of(const Broker& broker);
  static std::string frame(const auto& method, amqp::ChannelId channel = 1) {
    std::string bytes;
    amqp::append_method(bytes, channel, method);
    return bytes;
  }
  static std::string message(const amqp::BasicPublish& method, std::string_view body,
                             const amqp::Properties& properties = {}, amqp::ChannelId channel = 1);

  void send(const auto& method, amqp::ChannelId channel = 1) {
    socket_.send(frame(method, channel));
  }
  void publish(std::string_view exchange, std::string_view key, std::string_view body,
               const amqp::Properties& properties = {}) {
    socket_.send(message({.exchange = exchange, .routing_key = key}, body, properties));
  }

  amqp::Frame read_frame();
  // The next frame but for heartbeats. Throws AmqpClosed for a close that was not expected.
  template <class Method>
  Method read() {
    Method method;
    if (!amqp::decode(read_arguments(Method::kId), method)) throw std::runtime_error("bad method");
    return method;
  }
  template <class Ok>
  Ok ask(const auto& method, amqp::ChannelId channel = 1) {
    send(method, channel);
    return read<Ok>();
  }
  Content read_content();
  Content read_delivery();
  // Expects a close, and returns what AmqpClosed would say. Channel 1 is then opened again.
  std::string read_close();

  // Declares a queue that only this client has, binds it to topics, and consumes it without acks.
  void subscribe(std::string_view pattern);

  LineClient& socket() { return socket_; }

 private:
  std::string_view read_arguments(amqp::MethodId expected);

  LineClient socket_;
  std::size_t frame_max_;
  std::list<std::string> frames_;
};

}  // namespace holler::test
