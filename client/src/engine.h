#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "client/src/link.h"
#include "holler/client.h"

namespace holler {

// The parts of a client, and its two threads. Handles and callbacks can outlive it, so they share
// the parts that they need.
class Client::Engine {
 public:
  Engine(std::vector<detail::Url> urls, Options options,
         const std::shared_ptr<detail::Doorbell>& doorbell);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  void start();
  // Each step may be repeated, and taken by several threads at once. False if messages were
  // dropped.
  bool shut_down(detail::Deadline deadline);

  const Duration timeout;
  const std::shared_ptr<detail::Subscriptions> subscriptions;
  const std::shared_ptr<detail::Outbox> outbox;
  std::atomic<bool> reading_backup = false;

 private:
  void stop_link();

  detail::Link link_;
  std::mutex joining_;
  std::thread io_thread_;
  std::thread callback_thread_;
};

}  // namespace holler
