#include "broker/protocols/http/codec/json.h"

#include <fmt/format.h>

#include <vector>

#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/encodings.h"

namespace holler::http {
namespace {

// How many bytes at the start of `text` can stand in a JSON string as they are.
std::size_t verbatim_size(std::string_view text) {
  std::size_t size = 0;
  while (size < text.size()) {
    const char next = text[size];
    if (next == '"' || next == '\\') break;
    const bool is_ascii = next >= ' ' && next <= '~';
    const std::size_t step = is_ascii ? 1 : core::printable_character_size(text.substr(size));
    if (step == 0) break;
    size += step;
  }
  return size;
}

// Removes the character that verbatim_size() stopped at. Empty if that is not UTF-8.
std::string take_escaped(std::string_view& text) {
  const auto take = [&] {
    const auto byte = static_cast<unsigned char>(text.front());
    text.remove_prefix(1);
    return byte;
  };
  const unsigned char lead = take();
  if (lead == '"' || lead == '\\') return {'\\', static_cast<char>(lead)};
  if (lead == '\n') return "\\n";
  if (lead < 0x80) return fmt::format("\\u{:04x}", lead);
  const bool is_c1_control = lead == 0xC2 && !text.empty() && (text.front() & 0xE0) == 0x80;
  return is_c1_control ? fmt::format("\\u{:04x}", take()) : "";
}

}  // namespace

void Json::begin(std::string_view key) {
  text_.pop_back();
  text_.append(text_.size() > 1 ? ",\"" : "\"").append(key).append("\":");
}

bool Json::append(std::string_view text) {
  bool is_intact = true;
  text_ += '"';
  while (true) {
    const std::size_t size = verbatim_size(text);
    text_ += text.substr(0, size);
    text.remove_prefix(size);
    if (text.empty()) break;
    const std::string escaped = take_escaped(text);
    is_intact = !escaped.empty();
    if (!is_intact) break;
    text_ += escaped;
  }
  text_ += is_intact ? "\"" : "\\ufffd\"";
  return is_intact;
}

Json& Json::put_raw(std::string_view key, std::string_view value) {
  begin(key);
  text_.append(value) += '}';
  return *this;
}

Json& Json::put(std::string_view key, std::string_view text) {
  begin(key);
  append(text);
  text_ += '}';
  return *this;
}

Json& Json::put_bytes(std::string_view key, std::string_view bytes) {
  begin(key);
  if (const std::size_t key_end = text_.size() - 2; !append(bytes)) {
    text_.resize(key_end);
    text_.append("_base64\":\"").append(to_base64(bytes)) += '"';
  }
  text_ += '}';
  return *this;
}

Json to_json(const core::Error& error) {
  return Json().put("error", Json().put("code", core::name(error.code)).put("text", error.text));
}

void put_message(Json& object, std::string_view topic, const core::Message& message) {
  put_content(object.put("topic", topic), message);
}

void put_content(Json& object, const core::Message& message) {
  if (message.seq != 0) object.put_id("seq", message.seq);
  if (!message.speaker.empty()) object.put("from", message.speaker);
  if (!message.reply.empty()) object.put("reply", message.reply);
  if (!message.headers.empty()) {
    std::vector<core::Header> headers;
    for (auto rest = message.headers; !rest.empty();) headers.push_back(core::take_header(rest));
    object.put_each("headers", headers, [](const core::Header& header) {
      return Json().put("name", header.name).put_bytes("value", header.value);
    });
  }
  object.put_bytes("payload", message.payload);
}

}  // namespace holler::http
