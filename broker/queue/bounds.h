#pragma once

#include <cstddef>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/topic.h"
#include "broker/queue/commands.h"

// What each setting of a queue, a rule or a publish may be.
namespace holler::queue {

using core::kDeadSuffix;
constexpr std::size_t kMostQueues = 10'000;  // Not counting those for dead letters.
constexpr std::size_t kMostBindings = 50'000;
constexpr std::size_t kMostExchanges = 10'000;
// For exchanges, their bindings and the traits of queues together.
constexpr std::size_t kMostDefinitionBytes = 32 * core::kMiB;
constexpr std::size_t kLargestDefinition = 64 * core::kKiB;
constexpr std::size_t kMostRules = 10'000;
constexpr std::size_t kMostConsumers = 100'000;
constexpr std::size_t kMostHeldJobs = 200'000;
// So that no one client can use up those two.
constexpr std::size_t kMostConsumersPerClient = 10'000;
constexpr std::size_t kMostHeldPerClient = 65'535;
constexpr std::size_t kMostChannelsPerClient = 4096;
constexpr std::size_t kMostReplays = 20'000;

core::Refusal check(const PublishOptions& options);
// A Publish is checked before it is delivered live, so not here.
core::Refusal check(const Order& order);

core::Error no_queue_for_delay(std::string_view topic);
core::Error trimmed();
core::Error too_many(std::string_view what, std::size_t most);

}  // namespace holler::queue
