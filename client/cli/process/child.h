#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holler::cli {

using Environment = std::map<std::string, std::string>;

Environment own_environment();

struct ChildFailure {
  std::string how;           // Such as "exited with 3".
  std::string error_output;  // The end of its standard error.
};

// Runs a program, found on PATH, with `input` on its standard input, and waits for it. Throws if it
// cannot be started. Several threads may call this at once.
//
// It gets a process group of its own, so that a first Ctrl-C does not reach it. After `timeout`
// that group gets SIGTERM, and SIGKILL once the program has ended or five more seconds have passed.
std::optional<ChildFailure> run_child(std::vector<std::string> words,
                                      const Environment& environment, std::string_view input,
                                      std::optional<std::chrono::milliseconds> timeout);

}  // namespace holler::cli
