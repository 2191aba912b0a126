#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/error.h"

namespace holler::session {

// People with the number of their connections, or rooms with the number of their people.
struct ChatListing {
  struct Row {
    std::string name;
    std::size_t count = 0;
  };

  core::Refusal refusal;
  std::vector<Row> rows;  // Sorted by name.
  std::size_t omitted = 0;
};

struct SubscriberListing {
  struct Row {
    std::string name;        // Its nick, its login or a label.
    std::string connection;  // Unique in the cluster.
    std::string client;      // What it calls itself, which the broker does not vouch for.
  };

  core::Refusal refusal;
  std::vector<Row> rows;  // Sorted by name.
  std::size_t omitted = 0;
  std::vector<std::uint64_t> unanswered;  // The brokers whose rows are missing.
};

// A client's nick, and what it may learn of who is there. Everything else in the chat is publishing
// and subscribing, on the topics of core/chat/topics.h. A client with a nick is a person, and is in
// each room that it subscribes to by name.
//
// Callbacks run at once or later, unless the client has closed by then.
class Chat {
 public:
  // Where there are users, `wanted` is the login or empty. Connections may share a nick if they
  // have the same login, or give the same `secret`. The client must do nothing else until `done`.
  //
  // It can lose the nick later, and its subscription to private messages is then revoked.
  virtual void take_nick(std::string_view wanted, std::string_view secret,
                         std::function<void(const core::Refusal&)> done) = 0;
  // Empty if it has none.
  virtual std::string_view nick() const = 0;
  virtual std::vector<std::string> subscribed_rooms() const = 0;

  // `room` is a room's topic.
  virtual ChatListing list_people(std::string_view room) = 0;
  // Those that have people, and that the client may subscribe to.
  virtual ChatListing list_rooms() = 0;
  virtual void list_subscribers(std::string_view topic,
                                std::function<void(const SubscriberListing&)> done) = 0;

  // The topic of the room that its plain lines go to, or empty for the first room. Only the session
  // uses it. It is kept here so that a connection without a nick does not pay for it.
  std::string current_room;

 protected:
  ~Chat() = default;
};

}  // namespace holler::session
