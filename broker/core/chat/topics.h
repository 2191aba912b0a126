#pragma once

#include <string_view>

#include "broker/core/message/message.h"
#include "broker/core/topic/topic.h"

// The topics that the chat and presence are made of. docs/chat.md and docs/presence.md explain
// them.
namespace holler::core {

constexpr std::string_view kRoomPrefix = "room.";
// Each of these is followed by a person's name, a room's topic and any topic, in that order.
constexpr std::string_view kPrivatePrefix = "_private.";
constexpr std::string_view kPeoplePrefix = "_people.";
constexpr std::string_view kPresencePrefix = "_presence.";
// Brokers tell each other who is there on this one. No client can use it.
constexpr std::string_view kRosterTopic = "_roster";

// Marks a line that /me has sent.
constexpr Header kActionHeader{"chat", "me"};

// `room` itself, or `room.` and one more word.
inline bool is_room(std::string_view topic) {
  // This runs for each batch, and the first letter nearly always decides.
  if (!topic.starts_with(kRoom.front())) return false;
  return topic == kRoom ||
         (topic.starts_with(kRoomPrefix) && topic.substr(kRoomPrefix.size()) != kRoom &&
          topic.find_first_of(".*#", kRoomPrefix.size()) == std::string_view::npos);
}

inline std::string_view room_name(std::string_view room) {
  return room == kRoom ? room : room.substr(kRoomPrefix.size());
}

// Whether it is one of the broker's own topics that a client may ask to subscribe to.
inline bool is_presence_topic(std::string_view topic) {
  return is_internal(topic) &&
         (topic.starts_with(kPrivatePrefix) || topic.starts_with(kPeoplePrefix) ||
          topic.starts_with(kPresencePrefix));
}

}  // namespace holler::core
