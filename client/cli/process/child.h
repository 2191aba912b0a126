#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holler::cli {

using Environment = std::map<std::string, std::string>;

Environment own_environment();

// Runs a program, found on PATH, with `input` on its standard input, and waits for it. Returns how
// it failed, such as "exited with 3", or nothing. Throws if it cannot be started.
//
// It gets a process group of its own, so that a first Ctrl-C does not reach it.
std::optional<std::string> run_child(std::vector<std::string> words, const Environment& environment,
                                     std::string_view input);

}  // namespace holler::cli
