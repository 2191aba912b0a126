#include "broker/protocols/http/authentication.h"

#include "broker/protocols/http/codec/encodings.h"

namespace holler::http {

using core::Error;
using core::ErrorCode;

LoginOutcome log_in_caller(const Request& request, LoginPolicy policy, session::Login& login) {
  const auto authorization = request.field("authorization");
  if (authorization && policy != LoginPolicy::kIgnored && login.has_users()) {
    const auto credentials = decode_basic(*authorization);
    if (!credentials) {
      return {Error{ErrorCode::kAuth, "Authorization is Basic, then USER:PASSWORD in base64"}};
    }
    login.log_in(credentials->user, credentials->password);
    return {.checks_password = true};
  }
  const std::string_view name = login.certified_name();
  const core::Refusal error = name.empty() ? std::nullopt : login.log_in_by_certificate(name);
  if (name.empty() || error) login.log_out();
  // A certificate that names no user counts as no certificate.
  const bool is_over_limit = error && error->code == ErrorCode::kLimit;
  return {is_over_limit && policy != LoginPolicy::kIgnored ? error : std::nullopt};
}

bool is_anonymous(const session::Login& login) {
  return !login.is_required() && (login.user() == nullptr || login.user()->name.empty());
}

core::Refusal check_admitted(LoginPolicy policy, const session::Login& login) {
  if (login.user() != nullptr || policy != LoginPolicy::kRequired) return std::nullopt;
  if (login.is_required()) {
    return Error{ErrorCode::kAuth, "log in with Basic authentication, as curl -u USER does"};
  }
  return Error{ErrorCode::kLimit,
               "there are too many connections; try again later, or raise --max-connections"};
}

}  // namespace holler::http
