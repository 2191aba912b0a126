#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "broker/app/log.h"
#include "broker/app/settings/declared.h"
#include "broker/net/events.h"
#include "broker/server/broker.h"

namespace holler::app {

// Gives the broker the queues and history of the file, and tries again for as long as storage is
// away. Until those of the start are all made, a publish that one would take is refused. It lives
// on the first shard's thread.
class Declarer {
 public:
  Declarer(server::Broker& broker, Log& log);

  // Replaces what is left of an earlier call. `on_tried` is called once each has had its first try,
  // or when that has taken too long.
  void declare(std::vector<Declared> all, std::function<void()> on_tried);

 private:
  core::NamespaceIndex namespace_of(const Declared& table) const;
  void submit_all();
  void submit_next_step(std::size_t table);
  void on_answer(std::size_t table, const core::Refusal& refusal);
  void end_round();
  void report_tried();

  server::Broker& broker_;
  Log& log_;
  std::vector<Declared> tables_;  // With the steps that are left.
  std::vector<std::function<void()>> on_tried_;
  std::size_t round_ = 0;  // The answers to an earlier one are ignored.
  std::size_t tables_under_way_ = 0;
  bool is_starting_ = true;
  bool has_warned_ = false;
  net::Timer submit_timer_;
  net::Timer patience_timer_;
};

}  // namespace holler::app
