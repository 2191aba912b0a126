#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "broker/core/access.h"
#include "broker/core/error.h"
#include "broker/core/namespaces.h"
#include "broker/core/text/units.h"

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
  // client keeps its previous user. A broker with no users accepts any login. The password may be a
  // secret or a token, and with a token the user may be empty.
  virtual void log_in(std::string_view user, std::string_view password) = 0;
  // The common name in the client's verified certificate, or empty. The broker logs the client in
  // by it, unless the protocol logs in each request.
  virtual std::string_view certified_name() const = 0;
  virtual core::Refusal log_in_by_certificate(std::string_view user) = 0;
  virtual void log_out() = 0;

  // Empty unless it has logged in with a token. The broker closes it when that ends.
  virtual std::optional<core::Duration> token_time_left() const = 0;
  // Replaces that token with one for the same user and namespace. A refusal changes nothing.
  virtual core::Refusal renew_token(std::string_view token) = 0;

  // Takes the client there, or with an empty name to its user's first. Subscriptions, requests and
  // consumers in the namespace that it leaves end. Before a login, the choice is kept for that.
  virtual core::Refusal choose_namespace(std::string_view name) = 0;
  // The same for a client that only watches, which is let in uncounted if the namespace is full.
  virtual core::Refusal look_into_namespace(std::string_view name) = 0;
  virtual const core::Namespace& current_namespace() const = 0;
  // Those that it may choose and that exist, sorted by name.
  virtual std::vector<const core::Namespace*> namespaces() const = 0;
  // It is in the root and belongs to every namespace, so its statistics and backups cover them all.
  virtual bool sees_whole_broker() const = 0;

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
