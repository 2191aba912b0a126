#pragma once

#include <string_view>

#include "broker/core/access.h"
#include "broker/core/error.h"

namespace holler::session {

// Who a client is. It is admitted once it has rights, by a login or as the anonymous user.
class Login {
 public:
  // Null until it is admitted. A reload of the users replaces the object.
  const core::User* user() const { return user_; }
  const core::Rights& rights() const {
    static const core::Rights kNone;
    return user_ == nullptr ? kNone : user_->rights;
  }

  // Ends in Session::on_login(), at once or later; input waits meanwhile. After a refusal the
  // client keeps its previous user. A broker with no users accepts any login.
  virtual void log_in(std::string_view user, std::string_view password) = 0;
  // The common name in the client's verified certificate, or empty. The broker logs the client in
  // by it, unless the protocol logs in each request.
  virtual std::string_view certified_name() const = 0;
  virtual core::Refusal log_in_by_certificate(std::string_view user) = 0;
  virtual void log_out() = 0;

  virtual bool has_users() const = 0;
  // Whether nothing at all is granted without a login.
  virtual bool is_required() const = 0;
  // Set if the client would have the anonymous rights, but the broker had too many connections.
  virtual core::Refusal connection_limit_refusal() = 0;

 protected:
  ~Login() = default;
  void set_user(const core::User* user) { user_ = user; }

 private:
  const core::User* user_ = nullptr;
};

}  // namespace holler::session
