#pragma once

#include <string_view>

#include "broker/core/access.h"
#include "broker/core/error.h"

namespace holler::auth {

// The refusals for what concerns topics and the broker. `user` is null for a client that has not
// been admitted.
core::Refusal permit_publish(const core::User* user, std::string_view topic);
// Naming a reply topic makes a responder publish there, so the publisher needs that right itself.
core::Refusal permit_reply_topic(const core::User* user, std::string_view topic);
core::Refusal permit_subscribe(const core::User* user, std::string_view pattern);
core::Refusal permit_presence(const core::User* user, std::string_view topic);
core::Refusal permit_admin(const core::User* user, std::string_view action);
core::Refusal permit_monitor(const core::User* user, std::string_view action);
core::Refusal permit_namespace(const core::User* user, const core::Namespace& wanted);
core::Refusal require_login(const core::User* user);

}  // namespace holler::auth
