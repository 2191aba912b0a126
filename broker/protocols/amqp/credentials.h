#pragma once

#include <optional>
#include <string_view>

// The responses of the login mechanisms that carry a password. The strings point into them.
namespace holler::amqp {

struct Credentials {
  std::string_view user;
  std::string_view password;
};

// An identity to act as, which is ignored, the user and the password, with NUL bytes between.
Credentials read_plain(std::string_view response);

// A table of LOGIN and PASSWORD, with no size in front. Nothing if it is anything else.
std::optional<Credentials> read_amqplain(std::string_view response);

}  // namespace holler::amqp
