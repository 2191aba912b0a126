#include "client/common/spelling.h"

#include <algorithm>
#include <numeric>

namespace holler::usage {
namespace {

std::string normalized(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c == '_') c = '-';
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

}  // namespace

std::size_t edit_distance(std::string_view a, std::string_view b) {
  // Three rows of the table whose cell (i, j) is the distance between prefixes of those sizes.
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

std::optional<std::string> nearest_spelling(std::string_view typed,
                                            const std::vector<std::string>& names) {
  const std::string word = normalized(typed);
  std::optional<std::string> best;
  std::size_t fewest = 3;
  for (const std::string& name : names) {
    const std::size_t edits = edit_distance(word, normalized(name));
    // Two edits turn a short name into an unrelated word.
    if (edits >= fewest || 3 * edits > name.size()) continue;
    fewest = edits;
    best = name;
  }
  return best;
}

std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& names) {
  if (auto name = nearest_spelling(typed, names)) return name;
  if (typed.size() < 3) return std::nullopt;
  const std::string word = normalized(typed);
  const auto found = std::ranges::find_if(names, [&](const std::string& name) {
    return normalized(name).find(word) != std::string::npos;
  });
  return found == names.end() ? std::nullopt : std::optional(*found);
}

}  // namespace holler::usage
