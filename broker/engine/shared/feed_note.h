#pragma once

#include <string>
#include <string_view>

#include "broker/engine/api/types.h"
#include "broker/store/packing.h"

// A kept message in a shared store's feed comes with a note, for the queues that other brokers have
// in memory. Brokers of different releases read each other's notes.
namespace holler::engine {

inline std::string write_feed_note(ClientId publisher, std::string_view user,
                                   const core::MessageOptions* options) {
  std::string note;
  store::put_number(note, publisher);
  store::put_number(note,
                    options != nullptr ? static_cast<std::uint64_t>(options->delay.count()) : 0);
  store::put_number(note, options != nullptr ? options->priority : 0);
  store::put_bytes(note, options != nullptr ? std::string_view(options->key) : "");
  store::put_bytes(note, user);
  return note;
}

struct FeedNote {
  ClientId publisher = 0;
  core::MessageOptions options;
  std::string user;
};

inline FeedNote read_feed_note(std::string_view bytes) {
  store::FieldReader in(bytes);
  FeedNote note{in.number()};
  note.options.delay = in.duration();
  note.options.priority = in.number();
  note.options.key = in.text();
  note.user = in.text();
  return note;
}

}  // namespace holler::engine
