#include "broker/protocols/http/management/codec/listing.h"

#include <fmt/format.h>
#include <algorithm>
#include <cstddef>
#include <numeric>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "broker/core/text/text.h"
#include "broker/protocols/http/management/codec/regex.h"

namespace holler::http::management {
namespace {

constexpr std::size_t kMaxPageSize = 500;
constexpr std::size_t kMaxColumnsSize = core::kKiB;
constexpr std::size_t kMaxColumns = 64;

using Columns = std::set<std::string_view>;
using Indexes = std::vector<std::size_t>;

// `path` is names with dots between them. Null if there is no such value.
const Tree& value_at(const Tree& row, std::string_view path) {
  const Tree* value = &member(row, core::take_until(path, '.'));
  while (!path.empty() && !value->is_null()) value = &member(*value, core::take_until(path, '.'));
  return *value;
}

Columns read_columns(const Fields& parameters) {
  std::string_view text = value_of(parameters, "columns").value_or("");
  if (text.size() > kMaxColumnsSize) reject("columns takes up to 1 KiB");
  Columns columns;
  while (!text.empty()) columns.insert(core::take_until(text, ','));
  if (columns.size() > kMaxColumns)
    reject(fmt::format("columns takes up to {} names", kMaxColumns));
  return columns;
}

Tree keep_columns(Tree row, const Columns& columns) {
  if (columns.empty()) return row;
  Tree selected = Tree::object();
  for (std::string_view path : columns) {
    const Tree& value = value_at(row, path);
    if (value.is_null()) continue;
    Tree* place = &selected;
    while (!path.empty()) place = &(*place)[std::string(core::take_until(path, '.'))];
    *place = value;
  }
  return selected;
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), core::to_lower);
  return lower;
}

Indexes filter_by_name(const Rows& rows, const Fields& parameters) {
  Indexes kept(rows.count);
  std::iota(kept.begin(), kept.end(), 0);
  const std::string_view wanted = value_of(parameters, "name").value_or("");
  if (wanted.empty()) return kept;
  const auto name_of = [&](std::size_t row) {
    return rows.name ? rows.name(row) : std::string_view();
  };
  if (value_of(parameters, "use_regex") == "true") {
    Regex regex(wanted);
    std::erase_if(kept, [&](std::size_t row) { return !regex.is_found_in(name_of(row)); });
  } else {
    const std::string part = in_lower_case(wanted);
    std::erase_if(kept, [&](std::size_t row) {
      return in_lower_case(name_of(row)).find(part) == std::string::npos;
    });
  }
  return kept;
}

void sort_by(std::string_view column, const Rows& rows, Indexes& kept) {
  if (column == "name" && rows.name) {
    std::ranges::sort(kept, {}, std::cref(rows.name));
    return;
  }
  std::vector<Tree> keys(rows.count);
  for (const std::size_t row : kept) {
    const Tree described = rows.describe(row);
    keys[row] = value_at(described, column);
  }
  std::ranges::sort(kept,
                    [&](std::size_t left, std::size_t right) { return keys[left] < keys[right]; });
}

void append_rows(const Rows& rows, std::span<const std::size_t> shown, const Columns& columns,
                 std::string& text) {
  text += '[';
  for (const std::size_t row : shown) {
    if (row != shown.front()) text += ',';
    text += to_text(keep_columns(rows.describe(row), columns));
  }
  text += ']';
}

}  // namespace

Rows rows_of(const Tree& array) {
  return {array.size(),
          [&array](std::size_t row) { return text_in(array[row], "name").value_or(""); },
          [&array](std::size_t row) { return array[row]; }};
}

std::string write_listing(const Rows& rows, const Fields& parameters) {
  const Columns columns = read_columns(parameters);
  Indexes kept = filter_by_name(rows, parameters);
  if (const auto column = value_of(parameters, "sort")) sort_by(*column, rows, kept);
  if (value_of(parameters, "sort_reverse") == "true") std::ranges::reverse(kept);
  std::string text;
  if (!value_of(parameters, "page")) {
    append_rows(rows, kept, columns, text);
    text += '\n';
    return text;
  }
  const std::size_t page =
      core::parse_number(value_of(parameters, "page").value_or("")).value_or(0);
  const std::size_t size =
      core::parse_number(value_of(parameters, "page_size").value_or("100")).value_or(0);
  if (page == 0 || size == 0 || size > kMaxPageSize)
    reject(fmt::format("page counts from 1, and page_size takes from 1 to {}", kMaxPageSize));
  const std::size_t pages = (kept.size() + size - 1) / size;
  if (page > std::max<std::size_t>(pages, 1))
    reject(fmt::format("page_out_of_range: there are {} pages", pages));
  const std::size_t first = (page - 1) * size;
  const std::size_t count = std::min(size, kept.size() - first);
  text = fmt::format(R"({{"total_count":{},"filtered_count":{},"item_count":{},"page":{},)"
                     R"("page_size":{},"page_count":{},"items":)",
                     rows.count, kept.size(), count, page, size, pages);
  append_rows(rows, std::span(kept).subspan(first, count), columns, text);
  text += "}\n";
  return text;
}

Tree select_columns(Tree row, const Fields& parameters) {
  return keep_columns(std::move(row), read_columns(parameters));
}

}  // namespace holler::http::management
