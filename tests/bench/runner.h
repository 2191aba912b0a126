#pragma once

#include <vector>

#include "tests/bench/results.h"

namespace holler::bench {

// Runs each row for each contestant that it suits, with progress on stderr. A run that fails is
// recorded, and the others go on. The results point into `rows`.
Results run_rows(const std::vector<Row>& rows, std::vector<Contestant> contestants,
                 const Settings& settings);

}  // namespace holler::bench
