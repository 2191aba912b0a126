#pragma once

#include <string>
#include <string_view>

#include "broker/core/message/delivery.h"

// What a person, who has a nick, is shown of the chat. What a speaker has written always follows
// their name, on one line, so it cannot be taken for a reply or a notice.
namespace holler::line {

// For a batch of a room, or of private messages: "<bob> hello". With `names_room`, which is for
// another room than the current one, that is "[dev] <bob> hello".
core::Encoder chat_encoder(bool crlf, bool names_room);

// For a message of _people.ROOM: "-- bob has joined dev". It has no ending, and is empty if it
// is about `own_nick`.
std::string describe_movement(std::string_view room, std::string_view event,
                              std::string_view own_nick);

// "dev", or "the room".
std::string_view room_title(std::string_view room);

}  // namespace holler::line
