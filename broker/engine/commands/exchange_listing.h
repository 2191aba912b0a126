#pragma once

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Answers ListExchanges, with only what the client has a right to see.
Obstacle list_exchanges(const ListExchanges& command, const Submission& from, Catalog& catalog,
                        Lane& lane, Answer& answer);

}  // namespace holler::engine
