#include "broker/protocols/line/codec/chat_lines.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <chrono>

#include "broker/core/chat/names.h"
#include "broker/core/chat/topics.h"
#include "broker/core/text/text.h"
#include "broker/protocols/line/codec/escape.h"

namespace holler::line {
namespace {

bool is_action(std::string_view headers) {
  while (!headers.empty()) {
    const auto [name, value] = core::take_header(headers);
    if (name == core::kActionHeader.name && value == core::kActionHeader.value) return true;
  }
  return false;
}

std::string line_start(const core::Batch& batch, bool names_room) {
  if (core::is_internal(batch.topic)) return "(private) ";
  std::string start = names_room ? fmt::format("[{}] ", core::room_name(batch.topic)) : "";
  if (batch.stored_at == core::Time()) return start;
  return fmt::format("{}[{:%F %H:%M} UTC] ", start,
                     fmt::gmtime(std::chrono::system_clock::to_time_t(batch.stored_at)));
}

template <bool kCrlf, bool kNamesRoom>
core::Block encode_chat(const core::Batch& batch, core::BlockPool& pool) {
  const std::string start = line_start(batch, kNamesRoom);
  std::string lines;
  for (const core::Message& message : batch.messages) {
    // Version 0.1.0 recorded no speaker.
    const std::string_view speaker = message.speaker.empty() ? core::kLabelPrefix : message.speaker;
    const bool acts = is_action(message.headers);
    lines.append(start).append(acts ? "* " : "<").append(speaker).append(acts ? " " : "> ");
    is_plain_utf8(message.payload) ? lines.append(message.payload)
                                   : lines.append(escape_to_utf8(message.payload));
    lines.append(kCrlf ? "\r\n" : "\n");
  }
  return pool.copy(lines);
}

}  // namespace

core::Encoder chat_encoder(bool crlf, bool names_room) {
  if (names_room) return crlf ? encode_chat<true, true> : encode_chat<false, true>;
  return crlf ? encode_chat<true, false> : encode_chat<false, false>;
}

std::string describe_movement(std::string_view room, std::string_view event,
                              std::string_view own_nick) {
  const std::string_view kind = core::take_until(event, ' ');
  const std::string_view name = core::take_until(event, ' ');
  if (name == own_nick) return {};
  if (kind == "rename") return fmt::format("-- {} is now called {}", event, name);
  return fmt::format("-- {} has {} {}", name, kind == "join" ? "joined" : "left", room_title(room));
}

std::string_view room_title(std::string_view room) {
  return room == core::kRoom ? "the room" : core::room_name(room);
}

}  // namespace holler::line
