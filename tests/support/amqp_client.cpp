#include "tests/support/amqp_client.h"

namespace holler::test {

Endpoint AmqpClient::endpoint_of(const Broker& broker) {
  return {broker.endpoint().host, broker.amqp_port(), broker.endpoint().tls};
}

AmqpClient::AmqpClient(const Broker& broker, const AmqpLogin& login)
    : socket_(endpoint_of(broker.next()), login.receive_buffer), frame_max_(login.frame_max) {
  socket_.send(amqp::kProtocolHeader);
  read<amqp::ConnectionStart>();
  amqp::TableWriter capabilities;
  capabilities.flag("consumer_cancel_notify", true).flag("connection.blocked", true);
  amqp::TableWriter properties;
  properties.table("capabilities", capabilities.bytes()).text("connection_name", login.name);
  const std::string response = '\0' + login.user + '\0' + login.password;
  ask<amqp::ConnectionTune>(amqp::ConnectionStartOk{properties.bytes(), "PLAIN", response, "en_US"},
                            0);
  send(amqp::ConnectionTuneOk{0, login.frame_max, login.heartbeat}, 0);
  ask<amqp::ConnectionOpenOk>(amqp::ConnectionOpen{login.virtual_host}, 0);
  ask<amqp::ChannelOpenOk>(amqp::ChannelOpen());
}

std::string AmqpClient::message(const amqp::BasicPublish& method, std::string_view body,
                                const amqp::Properties& properties, amqp::ChannelId channel) {
  std::string bytes = frame(method, channel);
  std::string encoded = amqp::encode_properties(properties);
  amqp::append_content(bytes, channel, encoded, body, amqp::kSmallestFrameMax);
  return bytes;
}

amqp::Frame AmqpClient::read_frame() {
  const std::string head = socket_.read_bytes(amqp::kFrameHeadSize);
  amqp::Reader reader(head);
  amqp::Frame frame{static_cast<amqp::FrameType>(reader.number<std::uint8_t>()),
                    reader.number<amqp::ChannelId>()};
  const std::size_t size = reader.number<std::uint32_t>();
  if (size + amqp::kFrameOverhead > frame_max_) throw std::runtime_error("a frame is too long");
  frame.payload = frames_.emplace_back(socket_.read_bytes(size));
  if (socket_.read_bytes(1).front() != amqp::kFrameEnd) throw std::runtime_error("no frame end");
  return frame;
}

std::string_view AmqpClient::read_arguments(amqp::MethodId expected) {
  amqp::Frame frame = read_frame();
  while (frame.type == amqp::FrameType::kHeartbeat) frame = read_frame();
  amqp::Reader reader(frame.payload);
  const auto id = reader.number<amqp::MethodId>();
  if (id == expected) return reader.rest();
  amqp::ChannelClose close;
  if ((id == amqp::ChannelClose::kId || id == amqp::ConnectionClose::kId) &&
      amqp::decode(reader.rest(), close)) {
    throw AmqpClosed((frame.channel == 0 ? "connection " : "channel ") +
                     std::to_string(close.reply_code) + " " + std::string(close.reply_text));
  }
  throw std::runtime_error("unexpected method " + std::to_string(id >> 16U) + "." +
                           std::to_string(id & 0xFFFFU));
}

AmqpClient::Content AmqpClient::read_content() {
  amqp::ContentHeader header;
  Content content;
  if (!amqp::decode_content_header(read_frame().payload, header) ||
      !amqp::decode_properties(header.properties, content.properties)) {
    throw std::runtime_error("bad content header");
  }
  while (content.body.size() < header.body_size) content.body += read_frame().payload;
  return content;
}

AmqpClient::Content AmqpClient::read_delivery() {
  read<amqp::BasicDeliver>();
  return read_content();
}

std::string AmqpClient::read_close() {
  try {
    read_arguments(0);
  } catch (const AmqpClosed& closed) {
    if (std::string_view(closed.what()).starts_with("channel")) {
      send(amqp::ChannelCloseOk());
      ask<amqp::ChannelOpenOk>(amqp::ChannelOpen());
    }
    return closed.what();
  }
  throw std::runtime_error("no close came");
}

void AmqpClient::subscribe(std::string_view pattern) {
  ask<amqp::QueueDeclareOk>(amqp::QueueDeclare{.exclusive = true});
  ask<amqp::QueueBindOk>(amqp::QueueBind{.exchange = "amq.topic", .routing_key = pattern});
  ask<amqp::BasicConsumeOk>(amqp::BasicConsume{.no_ack = true});
}

}  // namespace holler::test
