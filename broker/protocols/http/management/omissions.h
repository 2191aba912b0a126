#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/protocols/http/management/codec/body.h"
#include "broker/session/admin.h"

namespace holler::http::management {

// An entry in a file of definitions.
struct ImportItem {
  std::string_view kind;  // A constant, such as "queue".
  std::string name;
  std::string vhost;   // Empty if it is in none.
  std::string source;  // Of a binding.
};

struct Omission {
  ImportItem item;
  std::string reason;
  // If only a part of the item is left out: a constant such as "argument", and that part's name.
  std::string_view part;
  std::string part_name;
};

// What an import has left out, for its response and the log. Each kind of item has its own caps, so
// that thousands of users do not hide one queue. Beyond them, omissions are only counted.
class Omissions {
 public:
  explicit Omissions(session::ActLog log) : log_(std::move(log)) {}

  // A failure is an omission that changes what becomes of messages.
  void add(Omission omission, bool is_failure);
  // add() logs only the first of each kind.
  void log_the_rest() const;

  std::size_t count() const { return count_; }
  bool has_failures() const { return has_failures_; }
  // Failures first, each after a line break. This is all that rabbitmqadmin shows.
  std::string first_lines() const;
  // The object as a line of JSON, with `not_imported` added.
  std::string write_report(Tree object) const;

 private:
  struct Group {
    std::string_view kind;
    bool is_failure = false;
    std::size_t count = 0;
    std::vector<Omission> kept;
  };

  session::ActLog log_;
  std::vector<Group> groups_;
  std::size_t count_ = 0;
  bool has_failures_ = false;
};

}  // namespace holler::http::management
