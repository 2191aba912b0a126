#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/engine/api/commands.h"

// Turns AMQP's declarations into the engine's, with RabbitMQ's rules and error texts for a
// queue or exchange that is declared again.
namespace holler::amqp {

// The flags and arguments of queue.declare.
struct QueueArguments {
  using Overflow = engine::QueueSpec::Overflow::Action;

  bool durable = false;
  bool exclusive = false;
  bool auto_delete = false;
  std::optional<core::Duration> message_ttl;
  std::optional<core::Duration> expires;
  std::optional<std::uint64_t> max_length;
  std::optional<std::uint64_t> max_bytes;
  std::optional<Overflow> overflow;
  std::optional<std::string> dead_letter_exchange;
  std::optional<std::string> dead_letter_key;
  std::optional<std::uint64_t> max_priority;
  std::optional<std::uint64_t> delivery_limit;  // How often a job may be redelivered.
  bool lazy = false;                            // No effect, but a redeclaration must match it.
  bool unlimited_deliveries = false;            // x-delivery-limit was negative.
  bool quorum = false;
  bool at_least_once = false;
  bool single_active_consumer = false;
  std::optional<core::Duration> consumer_timeout;
};

engine::QueueSpec spec_of(const QueueArguments& arguments);
// Reverses spec_of(). Of another protocol's queue, it gives only the limits.
QueueArguments arguments_of(const engine::QueueSpec& spec);
// With `server_named`, the session has made the name up.
engine::DeclareQueue declare_queue(std::string name, const QueueArguments& arguments = {},
                                   bool server_named = false);
engine::DeclareExchange declare_exchange(std::string name, const engine::ExchangeSpec& spec = {});

}  // namespace holler::amqp
