#include "broker/protocols/amqp/codec/credentials.h"

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/codec/table.h"

namespace holler::amqp {

Credentials read_plain(std::string_view response) {
  core::take_until(response, '\0');
  const std::string_view user = core::take_until(response, '\0');
  return {user, response};
}

std::optional<Credentials> read_amqplain(std::string_view response) {
  if (!is_table(response)) return std::nullopt;
  const auto user = find_field(response, "LOGIN").text();
  const auto password = find_field(response, "PASSWORD").text();
  if (!user || !password) return std::nullopt;
  return Credentials{*user, *password};
}

}  // namespace holler::amqp
