#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/error.h"

namespace holler::core {

struct MessageOptions;

// A message as it is routed. It points into the publisher's input, or into an OwnedMessage.
struct Message {
  std::string_view payload;
  std::string_view headers;  // Written by append_header, read by take_header.
  std::string_view reply;
  const MessageOptions* options = nullptr;  // Most have none.
  bool known_plain = false;  // The payload has no control bytes, so text needs no second scan.
  std::uint64_t seq = 0;     // Its place in history, if it is kept.
  // Who sent it, as the broker knows them. Only for rooms and private messages.
  std::string_view speaker;
};

struct Header {
  std::string_view name;
  std::string_view value;
};

// Refuses a bad name, and headers that outgrow their limit together.
Refusal append_header(std::string& headers, Header header);

// Whether append_header could have written these bytes.
bool are_headers(std::string_view bytes);

// Removes and returns the first of `headers`, which must not be empty.
Header take_header(std::string_view& headers);

}  // namespace holler::core
