#include "tests/bench/wires.h"

#include <fmt/format.h>

#include <algorithm>

namespace holler::bench {
namespace {

using std::string_view_literals::operator""sv;

std::string no_greeting(std::size_t /*connection*/) { return {}; }

std::string line_greeting(std::size_t /*connection*/) { return "MODE raw quiet\n"; }

std::string login_greeting(std::size_t connection) {
  return fmt::format("AUTH {} {}\n{}", kUser, kPassword, line_greeting(connection));
}

std::string nats_greeting(std::size_t /*connection*/) {
  return "CONNECT {\"verbose\":false,\"pedantic\":false}\r\n";
}

bool has_wildcard(std::string_view pattern) { return pattern.find('*') != std::string_view::npos; }

std::string mqtt_number(std::size_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number & 0xFFU)};
}

std::string mqtt_string(std::string_view text) { return mqtt_number(text.size()).append(text); }

std::string mqtt_topic(std::string_view topic) {
  std::string name(topic);
  std::ranges::replace(name, '.', '/');
  std::ranges::replace(name, '*', '+');
  return mqtt_string(name);
}

std::string mqtt_packet(char type, std::string_view body) {
  std::string packet(1, type);
  std::size_t size = body.size();
  for (; size > 0x7F; size >>= 7U) packet += static_cast<char>((size & 0x7FU) | 0x80U);
  packet += static_cast<char>(size);
  return packet.append(body);
}

// Version 3.1.1, a clean session, and a keep-alive that outlasts any run.
std::string mqtt_greeting(std::size_t connection) {
  return mqtt_packet('\x10', mqtt_string("MQTT") + "\x04\x02" + mqtt_number(3600) +
                                 mqtt_string(std::to_string(connection)));
}

std::string mqtt_publish(const Message& message) {
  return mqtt_packet('\x30', mqtt_topic(message.topic) + message.payload);
}

// For protocols in which a delivery is the publish, unchanged.
template <std::string (*Publish)(const Message&)>
std::string as_published(const Message& message, std::string_view /*pattern*/,
                         std::size_t /*subscription*/) {
  return Publish(message);
}

}  // namespace

std::string line_publish(const Message& message) {
  return fmt::format("PUBLISH {} {}\n", message.topic, message.payload);
}

std::string resp_array(std::initializer_list<std::string_view> items) {
  std::string array = fmt::format("*{}\r\n", items.size());
  for (const std::string_view item : items) {
    array += fmt::format("${}\r\n{}\r\n", item.size(), item);
  }
  return array;
}

const Wire& line_wire() {
  static const Wire kWire{
      .publisher = {line_greeting, "PING\n"},
      .subscriber = {line_greeting, "PING\n"},
      .subscribe = [](std::string_view pattern,
                      std::size_t) { return fmt::format("SUBSCRIBE {}\n", pattern); },
      .publish = line_publish,
      .delivery =
          [](const Message& message, std::string_view, std::size_t) {
            return fmt::format("MESSAGE {} {}\n", message.topic, message.payload);
          },
      .replies = {{.start = "+OK", .more_lines = 1}, {.start = "PONG\n", .is_pong = true}}};
  return kWire;
}

const Wire& login_wire() {
  static const Wire kWire = [] {
    Wire wire = line_wire();
    wire.publisher.greeting = login_greeting;
    wire.subscriber.greeting = login_greeting;
    return wire;
  }();
  return kWire;
}

const Wire& nats_wire() {
  static const Wire kWire{
      .publisher = {nats_greeting, "PING\r\n"},
      .subscriber = {nats_greeting, "PING\r\n"},
      .subscribe = [](std::string_view pattern,
                      std::size_t id) { return fmt::format("SUB {} {}\r\n", pattern, id); },
      .publish =
          [](const Message& message) {
            const auto& [topic, payload] = message;
            return fmt::format("PUB {} {}\r\n{}\r\n", topic, payload.size(), payload);
          },
      .delivery =
          [](const Message& message, std::string_view, std::size_t id) {
            const auto& [topic, payload] = message;
            return fmt::format("MSG {} {} {}\r\n{}\r\n", topic, id, payload.size(), payload);
          },
      .replies = {{.start = "INFO ", .more_lines = 1},
                  {.start = "PING\r\n", .answer = "PONG\r\n"},
                  {.start = "PONG\r\n", .is_pong = true}}};
  return kWire;
}

const Wire& redis_wire() {
  static const Wire kWire{
      // With replies off PING is silent too, but switching them on is answered.
      .publisher = {[](std::size_t) { return std::string("CLIENT REPLY OFF\r\n"); },
                    "CLIENT REPLY ON\r\nCLIENT REPLY OFF\r\n"},
      .subscriber = {no_greeting, "PING\r\n"},
      .subscribe =
          [](std::string_view pattern, std::size_t) {
            return resp_array({has_wildcard(pattern) ? "PSUBSCRIBE" : "SUBSCRIBE", pattern});
          },
      .publish =
          [](const Message& message) {
            return resp_array({"PUBLISH", message.topic, message.payload});
          },
      .delivery =
          [](const Message& message, std::string_view pattern, std::size_t) {
            return has_wildcard(pattern)
                       ? resp_array({"pmessage", pattern, message.topic, message.payload})
                       : resp_array({"message", message.topic, message.payload});
          },
      .replies = {{.start = "+OK\r\n", .is_pong = true},
                  {.start = "*2\r\n$4\r\npong\r\n$0\r\n\r\n", .is_pong = true},
                  {.start = "*3\r\n$9\r\nsubscribe\r\n", .more_lines = 3},
                  {.start = "*3\r\n$10\r\npsubscribe\r\n", .more_lines = 3}}};
  return kWire;
}

const Wire& mqtt_wire() {
  static const Wire kWire{.publisher = {mqtt_greeting, "\xC0\x00"sv},
                          .subscriber = {mqtt_greeting, "\xC0\x00"sv},
                          .subscribe =
                              [](std::string_view pattern, std::size_t id) {
                                return mqtt_packet(
                                    '\x82', mqtt_number(id + 1) + mqtt_topic(pattern) + '\0');
                              },
                          .publish = mqtt_publish,
                          .delivery = as_published<mqtt_publish>,
                          .replies = {{.start = "\x20\x02\x00\x00"sv},  // CONNACK, accepted
                                      {.start = "\x90\x03"sv, .more_bytes = 3},    // SUBACK
                                      {.start = "\xD0\x00"sv, .is_pong = true}}};  // PINGRESP
  return kWire;
}

// The relay carries the bytes of the line protocol. A publisher cannot ping: all it sends is
// copied.
const Wire& relay_wire() {
  static const Wire kWire{.publisher = {no_greeting, ""},
                          .subscriber = {no_greeting, "?"},
                          .subscribe = [](std::string_view, std::size_t) { return std::string(); },
                          .publish = line_publish,
                          .delivery = as_published<line_publish>,
                          .replies = {{.start = "?", .is_pong = true}}};
  return kWire;
}

}  // namespace holler::bench
