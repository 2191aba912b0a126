#pragma once

#include <cstddef>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/commands.h"

// What each setting of a queue, a rule or a publish may be.
namespace holler::engine {

using core::kDeadSuffix;
constexpr std::size_t kMostExchanges = 10'000;
// For exchanges, their bindings and the traits of queues together.
constexpr std::size_t kMostDefinitionBytes = 32 * core::kMiB;
constexpr std::size_t kLargestDefinition = 64 * core::kKiB;
// So that no one client can use up what Caps allows.
constexpr std::size_t kMostConsumersPerClient = 10'000;
constexpr std::size_t kMostHeldPerClient = 65'535;
constexpr std::size_t kMostChannelsPerClient = 4096;

core::Refusal check(const PublishOptions& options);
// Of a letter.
core::Refusal check(const OwnedMessage& content);
// A Publish is checked before it is delivered live, so not here.
core::Refusal check(const Order& order);

core::Error no_queue_for_delay(std::string_view topic);
core::Error trimmed();
core::Error too_many(std::string_view what, std::size_t most);

}  // namespace holler::engine
