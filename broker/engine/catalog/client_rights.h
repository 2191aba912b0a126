#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/engine/api/types.h"

namespace holler::engine {

// What a client may do from now on.
struct ClientRights {
  // In any other namespace it has no rights at all.
  bool applies_in(const core::Namespace& ns) const {
    return only_in.value_or(ns.index) == ns.index && (!user || user->belongs_to(ns));
  }

  UserPtr user;
  // The namespace that the client is in. Empty after a reload, as only its shard knows that.
  std::optional<NamespaceIndex> only_in;
};

inline std::string name_of(const UserPtr& user) { return user ? user->name : std::string(); }

inline UserPtr user_without_rights(std::string_view name) {
  return std::make_shared<core::User>(core::User{std::string(name)});
}

inline Error shut_out() {
  return {ErrorCode::kDenied, "this connection may no longer use that namespace"};
}

}  // namespace holler::engine
