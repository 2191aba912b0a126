#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace holler::cli {

// All of a file, or of standard input for "-". Throws if it has more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit);

// Reads the lines of standard input, until its end or an interrupt. Calls `on_idle` after each
// kPollInterval without input. Throws as LineSplitter does.
void read_lines(std::size_t limit, const std::function<void(std::string_view)>& on_line,
                const std::function<void()>& on_idle);

}  // namespace holler::cli
