#include "broker/protocols/http/authentication.h"

#include "broker/protocols/http/codec/encodings.h"

namespace holler::http {

using core::Error;
using core::ErrorCode;

// The URL comes first, because a browser adds a password that it has remembered by itself.
std::optional<std::string_view> token_of(const Request& request, const Fields& parameters) {
  if (const auto token = value_of(parameters, "access_token")) return core::trim_blanks(*token);
  std::string_view authorization = request.field("authorization").value_or("");
  if (!core::equal_ignoring_case(core::take_until(authorization, ' '), "bearer"))
    return std::nullopt;
  return core::trim_blanks(authorization);
}

LoginOutcome log_in_caller(const Request& request, LoginPolicy policy, session::Login& login,
                           const Fields& parameters) {
  if (login.user() == nullptr) login.choose_namespace({});  // Forgets the last request's choice.
  const auto authorization = request.field("authorization");
  const auto token = token_of(request, parameters);
  if ((token || authorization) && policy != LoginPolicy::kIgnored && login.has_users()) {
    const auto credentials =
        token ? Credentials{"", std::string(*token)} : decode_basic(*authorization);
    if (!credentials) {
      return {
          Error{ErrorCode::kAuth,
                "Authorization is Basic, then USER:PASSWORD in base64; or Bearer, then a token"}};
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
    return Error{ErrorCode::kAuth,
                 "log in with Basic authentication, as curl -u USER does, or with a token"};
  }
  return Error{ErrorCode::kLimit,
               "there are too many connections; try again later, or raise --max-connections"};
}

}  // namespace holler::http
