#pragma once

#include <string>
#include <string_view>

#include "broker/engine/api/commands.h"

namespace holler::server {

// What the log says that a command does, such as `purge the queue "jobs"`. It is empty unless the
// command destroys data, changes settings or copies the store.
std::string describe_admin_act(const engine::Command& command);
std::string with_outcome(std::string_view act, const core::Refusal& refusal);

}  // namespace holler::server
