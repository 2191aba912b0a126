#pragma once

#include <string>

#include "client/cli/output/output.h"
#include "holler/storage.h"

// Jobs, as people read them.
namespace holler::cli {

// One line, with the start of its payload.
std::string describe(const JobInfo& job, const Output& output);
// A line for each thing that is known of it.
void print_in_full(const JobInfo& job, Output& output);

}  // namespace holler::cli
