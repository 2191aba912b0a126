#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "broker/core/limits.h"
#include "broker/core/text/units.h"
#include "broker/session/admin.h"
#include "broker/session/flow_control.h"
#include "broker/session/login.h"
#include "broker/session/storage.h"
#include "broker/session/topics.h"
#include "broker/session/transport.h"

namespace holler::session {

// The settings that a protocol may depend on. Fixed before the first connection.
struct BrokerInfo {
  // Nothing if the protocol of that name has no port open.
  std::optional<std::uint16_t> port_of(std::string_view protocol) const {
    const auto found = ports.find(protocol);
    return found == ports.end() ? std::nullopt : std::optional(found->second);
  }

  core::Limits limits;
  std::size_t threads = 1;
  core::Duration login_timeout{};
  std::map<std::string_view, std::uint16_t> ports;
};

// All that a session can do, grouped by subject. Rights, limits, statistics and flow control are
// applied behind it. It is used only on the session's thread.
class SessionContext {
 public:
  const BrokerInfo& broker() const { return broker_; }
  Transport& transport() const { return transport_; }
  FlowControl& flow() const { return flow_; }
  Login& login() const { return login_; }
  Topics& topics() const { return topics_; }
  // These two are set up on first use, so that a connection that needs neither stays small.
  virtual Storage& storage() = 0;
  virtual Admin& admin() = 0;

 protected:
  SessionContext(const BrokerInfo& broker, Transport& transport, FlowControl& flow, Login& login,
                 Topics& topics)
      : broker_(broker), transport_(transport), flow_(flow), login_(login), topics_(topics) {}
  ~SessionContext() = default;

 private:
  const BrokerInfo& broker_;
  Transport& transport_;
  FlowControl& flow_;
  Login& login_;
  Topics& topics_;
};

}  // namespace holler::session
