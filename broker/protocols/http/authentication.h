#pragma once

#include <optional>
#include <string_view>

#include "broker/core/error.h"
#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/codec/routes.h"
#include "broker/session/login.h"

// Who sent a request. Each request is authenticated alone, because a proxy sends those of many
// callers over one connection.
namespace holler::http {

struct LoginOutcome {
  core::Refusal refusal;
  bool checks_password = false;  // The outcome then comes through Session::on_login().
};

// The token in the URL, or else in the Authorization field.
std::optional<std::string_view> token_of(const Request& request, const Fields& parameters);

// Logs in by a token, a password or the client certificate, or else logs out.
LoginOutcome log_in_caller(const Request& request, LoginPolicy policy, session::Login& login,
                           const Fields& parameters = {});

// Whether the broker allows callers without a login, and this is one.
bool is_anonymous(const session::Login& login);
// Refuses a caller that was not admitted, if the route needs that.
core::Refusal check_admitted(LoginPolicy policy, const session::Login& login);

}  // namespace holler::http
