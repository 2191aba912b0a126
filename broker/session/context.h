#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/core/limits.h"
#include "broker/core/text/units.h"
#include "broker/session/admin.h"
#include "broker/session/chat.h"
#include "broker/session/flow_control.h"
#include "broker/session/login.h"
#include "broker/session/storage.h"
#include "broker/session/switchover.h"
#include "broker/session/topics.h"
#include "broker/session/transport.h"

namespace holler::session {

// The settings that a protocol may depend on. Fixed before the first connection.
struct BrokerInfo {
  // Empty if the protocol of that name has no port open.
  std::optional<std::uint16_t> port_of(std::string_view protocol) const {
    const auto found = ports.find(protocol);
    return found == ports.end() ? std::nullopt : std::optional(found->second);
  }

  core::Limits limits;
  std::size_t threads = 1;
  core::Duration login_timeout{};
  std::map<std::string_view, std::uint16_t> ports;
  std::uint64_t id_in_cluster = 0;  // 0 if it is in none.
};

// All that a session can do, grouped by subject. Rights, limits, statistics and flow control are
// applied behind it. It is used only on the session's thread.
//
// The three parts that concern the connection are base classes, because pointers to them would add
// to the size of every idle connection. Topics and Storage also work without a connection.
// NOLINTNEXTLINE(misc-multiple-inheritance): see above.
class SessionContext : protected Transport, protected FlowControl, protected Login {
 public:
  const BrokerInfo& broker() const { return broker_; }
  // Set once the broker is draining: it serves for this much longer, and then stops.
  virtual std::optional<core::Duration> drain_time_left() const = 0;

  Transport& transport() { return *this; }
  FlowControl& flow() { return *this; }
  Login& login() { return *this; }
  Topics& topics() { return topics_; }
  // These four are set up on first use.
  virtual Storage& storage() = 0;
  virtual Admin& admin() = 0;
  virtual Chat& chat() = 0;
  virtual Switchover& switchover() = 0;

 protected:
  SessionContext(const BrokerInfo& broker, Topics& topics, BatchBuffer& batch, net::Loop& loop,
                 net::Stream stream, net::Connection::Handler& handler)
      : Transport(loop, std::move(stream), handler, batch), broker_(broker), topics_(topics) {}
  ~SessionContext() = default;

 private:
  const BrokerInfo& broker_;
  Topics& topics_;
};

}  // namespace holler::session
