#pragma once

#include <string_view>

#include "amqp_methods.inc"  // Generated from the specification.
#include "broker/protocols/amqp/wire.h"

namespace holler::amqp {

// These are RabbitMQ's own, and newer than the specification.

struct ConnectionBlocked {
  static constexpr MethodId kId = make_method_id(10, 60);
  std::string_view reason;
  static void visit(auto& self, auto& visitor) { visitor.shortstr_field(self.reason); }
};

struct ConnectionUnblocked {
  static constexpr MethodId kId = make_method_id(10, 61);
  static void visit(auto& /*self*/, auto& /*visitor*/) {}
};

struct ConnectionUpdateSecret {
  static constexpr MethodId kId = make_method_id(10, 70);
  std::string_view new_secret;
  std::string_view reason;
  static void visit(auto& self, auto& visitor) {
    visitor.longstr_field(self.new_secret);
    visitor.shortstr_field(self.reason);
  }
};

struct ConnectionUpdateSecretOk {
  static constexpr MethodId kId = make_method_id(10, 71);
  static void visit(auto& /*self*/, auto& /*visitor*/) {}
};

// False unless `arguments` are exactly those of the method, whose strings then point into them.
template <class Method>
bool decode(std::string_view arguments, Method& method) {
  Reader reader(arguments);
  Method::visit(method, reader);
  return reader.is_complete();
}

}  // namespace holler::amqp
