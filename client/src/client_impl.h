#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "client/src/io_thread.h"
#include "holler/client.h"

namespace holler {

// The private state of a Client: it creates the parts, and starts and stops the two threads. The
// outbox and the subscriptions are shared, because handles and callbacks can outlive the client.
class Client::Impl {
 public:
  // Returns once connected, or throws.
  Impl(std::vector<detail::Url> urls, Options options,
       const std::shared_ptr<detail::Waker>& waker = std::make_shared<detail::Waker>());
  ~Impl();

  // Drains and disconnects. False if received messages had to be dropped. It may be called again,
  // and by several threads at once.
  bool shut_down(detail::Deadline deadline);

  const Duration timeout;
  const std::shared_ptr<detail::Subscriptions> subscriptions;
  const std::shared_ptr<detail::Outbox> outbox;
  std::atomic<bool> reading_backup = false;

 private:
  detail::IoThread io_thread_;
  std::thread callback_thread_;
};

}  // namespace holler
