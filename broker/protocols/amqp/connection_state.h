#pragma once

#include <cstdint>
#include <string>

#include "broker/protocols/amqp/codec/wire.h"

namespace holler::amqp {

constexpr ChannelId kChannelMax = 2047;

// The first five are the handshake, each named after what it waits for.
enum class Stage : std::uint8_t {
  kHeader,
  kStartOk,
  kLogin,
  kTuneOk,
  kOpen,
  kRunning,
  kClosing,  // The client has sent connection.close. It gets close-ok once its channels are idle.
  kClosed,
};

// A connection's stage, and what the handshake has learned. Only Session and Handshake change it.
struct ConnectionState {
  Stage stage = Stage::kHeader;
  ChannelId channel_max = kChannelMax;
  bool supports_cancel = false;   // The client understands a basic.cancel from the broker.
  bool supports_blocked = false;  // It understands connection.blocked.
  bool qos_changes_running_consumers = false;
  std::string login;
};

}  // namespace holler::amqp
