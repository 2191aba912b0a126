#pragma once

#include <memory>

#include "tests/bench/dialect.h"

namespace holler::bench {

// Holler's frame protocol. The broker chooses how deliveries are batched, so they are taken apart
// before they are compared. It uses no generated code, which would cost more than the broker does.
std::unique_ptr<Dialect> frame_dialect(const Workload& workload);

}  // namespace holler::bench
