#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "holler/client.h"

namespace holler::cli {

// One person's side of the chat: it runs what they type, and shows what they hear. Without a nick
// it is the plain room, which has bare lines and no notices.
class Conversation {
 public:
  // `show` gets one printable line at a time, on any thread.
  Conversation(Client& client, std::function<void(std::string_view)> show);

  // Otherwise a line waits for the reconnect, which suits a script better than a person.
  void refuse_lines_while_offline() { refuses_offline_ = true; }

  // These two take names as people type them. An empty nick is the login.
  void take_nick(std::string_view name);
  void join(std::string_view room);
  // Returns false for /quit. Throws Error if the line is refused.
  bool run(std::string_view line);

  // Why nothing more will be heard, if that is so.
  std::optional<Error> end_reason() const {
    return room_.empty() ? std::nullopt : messages_.end_reason();
  }
  // "the room", or its name.
  std::string place() const;

 private:
  void run_command(std::string_view verb, std::string_view rest);
  void listen(const std::string& room);
  void listen_to_private();
  void leave();
  void send_private(std::string_view words);
  void check_nick_is_held();
  void say(std::string_view text, const PublishOptions& options = {});
  void show_people(std::string_view typed_room);
  void show_rooms();

  Client& client_;
  const std::function<void(std::string_view)> show_;
  bool refuses_offline_ = false;
  std::mutex nick_mutex_;  // For changing it, and for reading it in a callback.
  std::string nick_;
  std::string room_;  // Its topic. Empty in no room.
  Subscription messages_;
  Subscription movements_;
  Subscription private_messages_;
};

}  // namespace holler::cli
