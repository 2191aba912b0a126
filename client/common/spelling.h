#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holler::usage {

// The fewest edits that turn one into the other. An edit adds, removes or replaces a byte, or swaps
// two neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b);

// The name that `typed` is most likely a misspelling of. Letter case is ignored, and _ equals -.
std::optional<std::string> nearest_spelling(std::string_view typed,
                                            const std::vector<std::string>& names);

// The same, or else the first name of which `typed` is a part, as "memory" is of "max-memory".
std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& names);

}  // namespace holler::usage
