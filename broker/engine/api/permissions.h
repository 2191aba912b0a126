#pragma once

#include <string_view>

#include "broker/engine/api/events.h"

// Which right each command needs. Shards check this before they submit a command, and the engine
// again if the rights change while it waits. What depends on routes or owners is the engine's to
// check.
namespace holler::engine {

// `user` is null for a client that has not logged in, and so has no rights.
Refusal permit(const core::User* user, const Command& command);

// `action` is what needs the right to manage the queue, such as "purge a queue".
Refusal permit_manage(const core::User* user, std::string_view queue, std::string_view action);

// Without the queues, patterns and rules that these rights do not cover.
Results visible_part(const core::Rights& rights, Results results);

}  // namespace holler::engine
