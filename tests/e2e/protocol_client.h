#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/broker.h"

namespace holler::test {

struct Credentials {
  std::string user;
  std::string password = "secret";
  std::string virtual_host = "/";  // The other protocols start in the user's first namespace.
};

// A client of any protocol, for tests that try them all alike.
class ProtocolClient {
 public:
  enum class Action : std::uint8_t {
    kPublish,
    kRequest,
    kSubscribe,
    kReplay,
    kDeclare,  // The queue `target`, with the pattern orders.a.
    kConsume,
    kPeek,
    kRedrive,
    kPurge,
    kDrop,
    kKeep,
    kForget,
    kBackUp,
    kReadStatistics,
    kListConnections,
    kKick,
  };

  virtual ~ProtocolClient() = default;

  // "ok" or the error's code. Nothing if the protocol has no way to do it.
  virtual std::optional<std::string> act(Action action, const std::string& target) = 0;
  // With the header trace=7. It throws unless that is accepted.
  virtual void say(const std::string& topic, const std::string& payload) = 0;
  // The next message of a subscription, as "TOPIC trace=VALUE PAYLOAD".
  virtual std::string hear() = 0;
};

struct ProtocolUnderTest {
  std::string name;
  std::unique_ptr<ProtocolClient> (*connect)(const Broker& broker, const Credentials& login);
};

std::vector<ProtocolUnderTest> all_protocols();

}  // namespace holler::test
