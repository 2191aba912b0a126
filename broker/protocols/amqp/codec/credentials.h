#pragma once

#include <optional>
#include <string_view>

// Parses the responses of the SASL mechanisms that carry a password. Results point into the input.
namespace holler::amqp {

struct Credentials {
  std::string_view user;
  std::string_view password;
};

// The authorization identity (ignored), the user and the password, separated by NUL bytes.
Credentials read_plain(std::string_view response);

// A table of LOGIN and PASSWORD, without a size prefix. Empty if it is anything else.
std::optional<Credentials> read_amqplain(std::string_view response);

}  // namespace holler::amqp
