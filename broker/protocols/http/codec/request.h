#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/text/text.h"

namespace holler::http {

// A field of a request's head, or a parameter of its query.
struct Field {
  std::string name;
  std::string value;
};

using Fields = std::vector<Field>;

inline std::optional<std::string_view> value_of(const Fields& fields, std::string_view name) {
  for (const Field& field : fields) {
    if (field.name == name) return field.value;
  }
  return std::nullopt;
}

struct Request {
  std::optional<std::string_view> field(std::string_view name) const {
    return value_of(fields, name);
  }

  // The comma-separated elements of all fields of that name, in order and without empty ones.
  std::vector<std::string_view> elements(std::string_view name) const {
    std::vector<std::string_view> found;
    for (const Field& each : fields) {
      if (each.name != name) continue;
      for (std::string_view rest = each.value; !rest.empty();) {
        const std::string_view element = core::trim_blanks(core::take_until(rest, ','));
        if (!element.empty()) found.push_back(element);
      }
    }
    return found;
  }
  bool lists(std::string_view name, std::string_view token) const {
    return std::ranges::any_of(elements(name), [&](std::string_view element) {
      return core::equal_ignoring_case(element, token);
    });
  }

  std::string method;
  std::string scheme;         // Empty unless a proxy has said which the client used.
  std::string replaced_host;  // The Host field as it came, if a proxy has named another.
  std::string path;           // Still percent-encoded.
  std::string query;          // The same, and without its question mark.
  Fields fields;              // With their names in lower case.
  std::string body;
  bool is_http_1_1 = true;
  bool keep_alive = false;
};

}  // namespace holler::http
