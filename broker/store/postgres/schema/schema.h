#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "broker/store/postgres/client/connection.h"
#include "broker/store/postgres/schema/steps.h"

namespace holler::postgres {

constexpr core::Duration kProgressInterval = std::chrono::seconds(3);

// Until the transaction ends, no other broker gets past prepare_schema().
void lock_schema(Connection& connection);

// Runs the steps that the database lacks, and commits. Of brokers that start together, one does it
// while the others wait. Returns the version that it found, or 0 if there was no store.
//
// An upgrade first ends the sessions of all running brokers. It calls `on_progress` with a line for
// the log when it begins, and then every kProgressInterval.
//
// Throws store::StoreError, and changes nothing, if the store is newer, incomplete or emptied. A
// broker that has used a store before passes its id, and any other store is then refused.
std::size_t prepare_schema(Connection& connection, std::span<const SchemaStep> steps,
                           std::int64_t store_id = 0,
                           const std::function<void(std::string_view)>& on_progress = {});

}  // namespace holler::postgres
