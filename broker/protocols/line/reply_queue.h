#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>

#include "broker/core/buffer/block.h"
#include "broker/net/outbox.h"
#include "broker/session/storage.h"

namespace holler::line {

// Keeps replies in the order of their commands, although storage answers late.
class ReplyQueue {
 public:
  // Stands for the replies to a run of publishes or settlements that are consecutive entries of one
  // storage command. It keeps its address until it is sent.
  struct Entry {
    std::string lines;  // Before the answer, the reply for one success. After it, all replies.
    session::CommandId command = 0;
    std::uint32_t first = 0;
    bool tells_outcome = false;
    std::uint32_t count = 1;
    bool is_answered = false;
    net::Outbox later_replies;  // To the commands between this entry and the next.
  };

  bool empty() const { return entries_.empty(); }
  // Returns the new entry, or null if the last entry was extended instead.
  Entry* add_entry(session::BatchEntry pending, std::string_view on_success,
                   bool tells_outcome = false) {
    if (Entry* last = empty() ? nullptr : &entries_.back();
        last != nullptr && last->command == pending.command &&
        last->first + last->count == pending.index && last->later_replies.empty() &&
        last->lines == on_success && last->tells_outcome == tells_outcome) {
      ++last->count;
      return nullptr;
    }
    return &entries_.emplace_back(
        Entry{std::string(on_success), pending.command, pending.index, tells_outcome});
  }
  // Queues a finished reply behind the last entry, which must exist.
  void add_reply(std::string_view lines, core::BlockPool& pool) {
    entries_.back().later_replies.push(lines, pool);
  }

  // Sends all that precedes the first unanswered entry. Returns how many of the bytes sent
  // came from add_reply().
  std::size_t send_ready(auto& connection) {
    std::size_t released = 0;
    for (; !entries_.empty() && entries_.front().is_answered; entries_.pop_front()) {
      Entry& entry = entries_.front();
      connection.send(entry.lines);
      while (!entry.later_replies.empty()) released += connection.send_from(entry.later_replies);
    }
    return released;
  }

 private:
  std::list<Entry> entries_;
};

}  // namespace holler::line
