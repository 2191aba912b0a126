#pragma once

#include <string>

#include "tests/bench/results.h"

namespace holler::bench {

// Markdown: the figures with their targets, CPU time, and any failures.
std::string result_tables(const Results& results);

// Markdown: the machine, the contestants, and how each row was measured.
std::string method_notes(const Results& results);

// SVG: a panel of bars for each figure on which contestants are compared.
std::string chart(const Results& results);

}  // namespace holler::bench
