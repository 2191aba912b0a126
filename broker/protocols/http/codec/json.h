#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/message/message.h"

namespace holler::http {

// Writes one JSON object, on one line. It builds no tree, because every message of an event stream
// passes through it. Keys are the program's own, and are not escaped.
class Json {
 public:
  // Text is truncated where it stops being UTF-8.
  Json& put(std::string_view key, std::string_view text);
  Json& put(std::string_view key, const Json& object) { return put_raw(key, object.text_); }
  Json& put(std::string_view key, std::integral auto number) {
    if constexpr (std::same_as<decltype(number), bool>) {
      return put_raw(key, number ? "true" : "false");
    } else {
      return put_raw(key, std::to_string(number));
    }
  }
  Json& put_null(std::string_view key) { return put_raw(key, "null"); }
  // As a string, since JavaScript would round a large number.
  Json& put_id(std::string_view key, std::uint64_t id) { return put(key, std::to_string(id)); }
  // As text if they are UTF-8, and otherwise under `key`_base64.
  Json& put_bytes(std::string_view key, std::string_view bytes);

  // `describe` makes an object or a string of each item.
  Json& put_each(std::string_view key, const auto& items, auto describe) {
    begin(key);
    text_ += '[';
    for (const auto& item : items) {
      if (text_.back() != '[') text_ += ',';
      append(describe(item));
    }
    text_ += "]}";
    return *this;
  }

  const std::string& text() const { return text_; }
  std::string line() const { return text_ + '\n'; }
  void clear() { text_ = "{}"; }

 private:
  Json& put_raw(std::string_view key, std::string_view value);
  void begin(std::string_view key);
  void append(const Json& object) { text_ += object.text_; }
  // False if it was truncated.
  bool append(std::string_view text);

  std::string text_ = "{}";
};

Json to_json(const core::Error& error);
// All but the topic.
void put_content(Json& object, const core::Message& message);
void put_message(Json& object, std::string_view topic, const core::Message& message);

}  // namespace holler::http
