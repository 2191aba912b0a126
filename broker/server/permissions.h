#pragma once

#include <string_view>

#include "broker/core/access.h"
#include "broker/core/error.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"

// Which right each action needs. `user` is null for a client that has not been admitted.
namespace holler::server {

core::Refusal permit_publish(const core::User* user, std::string_view topic);
// Naming a reply topic makes a responder publish there, so the publisher needs that right itself.
core::Refusal permit_reply_topic(const core::User* user, std::string_view topic);
core::Refusal permit_subscribe(const core::User* user, std::string_view pattern);
core::Refusal permit_admin(const core::User* user, std::string_view action);
core::Refusal permit_listing(const core::User* user);
core::Refusal permit(const core::User* user, const engine::Order& order);
// For an order that has waited while the rights changed. It includes what the router checks.
core::Refusal permit_again(const core::User& user, const engine::Order& order);

// Without the queues, patterns and rules that are none of this user's business.
engine::Results visible_part(const core::Rights& rights, engine::Results results);

}  // namespace holler::server
