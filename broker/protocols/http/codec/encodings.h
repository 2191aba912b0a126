#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "broker/protocols/http/codec/request.h"

// The small encodings that HTTP uses. A decoder returns nothing for what is malformed.
namespace holler::http {

// As a form writes it, so + is a blank.
std::optional<Fields> decode_query(std::string_view query);

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

// What bounds the memory of a parsed tree. The JSON need not be valid.
struct JsonShape {
  int depth = 0;
  std::size_t values = 0;
};
JsonShape measure_json(std::string_view text);

struct Credentials {
  std::string user;
  std::string password;
};

// The value of an Authorization field.
std::optional<Credentials> decode_basic(std::string_view authorization);

}  // namespace holler::http
