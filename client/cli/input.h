#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace holler::cli {

// Waits for at most one tick. True if a read would not block.
bool is_readable(int descriptor);

// All of a file, or of standard input for "-". Throws if it has more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit);

// Passes on the lines of standard input, until its end or an interrupt. Calls `on_pause` after each
// tick without input. Throws as LineSplitter does.
void read_lines(std::size_t limit, const std::function<void(std::string_view)>& on_line,
                const std::function<void()>& on_pause);

}  // namespace holler::cli
