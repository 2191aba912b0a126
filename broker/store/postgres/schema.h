#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "broker/store/postgres/connection.h"

namespace holler::postgres {

// The part of the first step that is for queues.
std::string job_schema();

// Step N takes the schema `holler` from version N to N + 1.
std::vector<std::string> schema_steps();

// Until the transaction ends, no other broker gets past prepare_schema().
void lock_schema(Connection& connection);

// Runs the steps that the database lacks, and commits. Of brokers that start together, one does it
// while the others wait. Returns the version that it found, or 0 if there was no store.
//
// Throws store::StoreError, and changes nothing, if the store is newer, incomplete or emptied. A
// broker that has used a store passes its id, and then no other will do.
std::size_t prepare_schema(Connection& connection, std::span<const std::string> steps,
                           std::int64_t store_id = 0);

}  // namespace holler::postgres
