#pragma once

#include <cstddef>
#include <string_view>

// A payload is plain if a terminal can show it without acting on it: it has no byte below 0x20 but
// tab, no 0x7F or 0xFF, and no C1 control in UTF-8. Line ends and telnet commands are not plain
// either, so one scan finds the end of a line and shows that it needs no escaping.
namespace holler::line {

// The number of plain bytes that `text` starts with.
std::size_t plain_prefix(std::string_view text);
// The same without vector instructions, for other processors and for the last few bytes.
std::size_t plain_prefix_portable(std::string_view text);

inline bool is_plain(std::string_view text) { return plain_prefix(text) == text.size(); }

}  // namespace holler::line
