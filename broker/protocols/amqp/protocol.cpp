#include "broker/protocols/amqp/protocol.h"

#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/amqp/session.h"

namespace holler::amqp {

session::Protocol protocol() {
  return {.name = "amqp",
          .port_key = "amqp_port",
          .port_help = "Port for AMQP 0-9-1, which RabbitMQ's clients expect on 5672",
          .chooses_namespace = true,
          .make_session = [](session::SessionContext& context) {
            return std::make_unique<Session>(context);
          }};
}

engine::FieldsReader fields_reader() { return header_fields; }

bool are_properties(std::string_view bytes) {
  Properties properties;
  return decode_properties(bytes, properties);
}

}  // namespace holler::amqp
