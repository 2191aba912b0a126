#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/management/codec/body.h"

namespace holler::http::management {

// The rows of a listing, by index. JSON is costly, so a row is described only when it is needed.
struct Rows {
  std::size_t count = 0;
  std::function<std::string_view(std::size_t)> name;  // Not set if rows have no names.
  std::function<Tree(std::size_t)> describe;
};
// For a short listing. The result refers to `array`.
Rows rows_of(const Tree& array);

// Applies the parameters name, use_regex, sort, sort_reverse, page, page_size and columns, and
// returns a line of JSON: an array, or with `page` an object that has the rows as `items`.
std::string write_listing(const Rows& rows, const Fields& parameters);
// Applies `columns` to one object.
Tree select_columns(Tree row, const Fields& parameters);

}  // namespace holler::http::management
