#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

  std::string method;
  std::string path;   // Still percent-encoded.
  std::string query;  // The same, and without its question mark.
  Fields fields;      // With their names in lower case.
  std::string body;
  bool is_http_1_1 = true;
  bool keep_alive = false;
};

}  // namespace holler::http
