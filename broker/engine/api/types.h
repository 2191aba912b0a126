#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/access.h"
#include "broker/core/error.h"
#include "broker/core/message/delivery.h"
#include "broker/store/store.h"

// The types of the layers below that the engine uses throughout.
namespace holler::engine {

using core::ClientId;
using core::Death;
using core::Duration;
using core::Envelope;
using core::Error;
using core::ErrorCode;
using core::kRootNamespace;
using core::kTopicExchange;
using core::NamespaceIndex;
using core::OwnedMessage;
using core::Refusal;
using core::Time;
using store::Amount;
using store::Counts;
using store::Definition;
using store::Job;
using store::JobId;
using store::JobState;
using store::KeepRule;
using store::KeptMessage;
using store::LastingId;
using store::QueueId;
using store::QueueRecord;
using store::Settlement;
using store::StoreError;

using NameInNamespace = std::pair<NamespaceIndex, std::string>;

// Chosen at random when a broker of a cluster starts.
using BrokerId = std::uint64_t;

// Shards give their clients lower ids than these. The first are for commands that the engine gives
// itself, and the second for the clients of other brokers.
constexpr ClientId kFirstInternalClient = ClientId{1} << 62;
constexpr ClientId kFirstRemoteClient = ClientId{1} << 63;

constexpr bool is_remote_client(ClientId client) { return client >= kFirstRemoteClient; }

// Null stands for a client that may do everything, as on a broker with no users.
using UserPtr = std::shared_ptr<const core::User>;
// Writes a warning to the log.
using Warn = std::function<void(std::string_view)>;

}  // namespace holler::engine
