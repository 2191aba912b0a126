#pragma once

#include <string>
#include <string_view>

#include "broker/engine/api/types.h"
#include "broker/store/packing.h"

// A kept message in a shared store's feed comes with a note, which names its publisher. Notes that
// 0.1.0 has stored have more after that.
namespace holler::engine {

inline std::string write_feed_note(ClientId publisher) {
  std::string note;
  store::put_number(note, publisher);
  return note;
}

inline ClientId read_feed_note(std::string_view note) { return store::FieldReader(note).number(); }

}  // namespace holler::engine
