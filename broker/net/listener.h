#pragma once

#include <functional>

#include "broker/net/events.h"
#include "broker/net/handles.h"

namespace holler::net {

// Accepts connections from a listening socket. When accepting fails, as it does once descriptors
// run out, it reports errno and pauses briefly, because libevent would retry without end.
class Listener {
 public:
  Listener(Loop& loop, Descriptor socket, std::function<void(Descriptor)> on_accepted,
           std::function<void(int)> on_failed);

  // Meanwhile connections wait in the system's queue.
  void set_accepting(bool is_accepting);

 private:
  std::function<void(Descriptor)> on_accepted_;
  std::function<void(int)> on_failed_;
  Handle<evconnlistener> listener_;
  Timer retry_;
};

}  // namespace holler::net
