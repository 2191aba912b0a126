#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "broker/protocols/amqp/blocking_monitor.h"
#include "broker/protocols/amqp/channel/batcher.h"
#include "broker/protocols/amqp/codec/methods.h"
#include "broker/protocols/amqp/connection_memory.h"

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

// What the handshake and all channels of one connection share.
struct Connection {
  Connection(session::SessionContext& context, std::function<void()> on_stalled)
      : session(context), blocking(context, writer, std::move(on_stalled)) {}

  session::SessionContext& session;
  FrameWriter writer{session.transport()};
  ConnectionMemory memory{session.flow()};
  BlockingMonitor blocking;
  Batcher batcher{session};
  DroppedMessages dropped;

  // Only Session and Handshake change these.
  Stage stage = Stage::kHeader;
  ChannelId channel_max = kChannelMax;
  bool supports_cancel = false;  // The client understands a basic.cancel from the broker.
  bool qos_changes_running_consumers = false;
  std::string login;
};

// If `id` is one of `Methods`, decodes the method, has `part` run it and returns true.
template <class... Methods>
bool dispatch(auto& part, MethodId id, std::string_view arguments, Failure& failure) {
  const auto run_as = [&](auto method) {
    failure = decode(arguments, method) ? part.run(method) : malformed_frame();
    return true;
  };
  return ((id == Methods::kId && run_as(Methods())) || ...);
}

}  // namespace holler::amqp
