#pragma once

#include <functional>

#include "broker/net/events.h"
#include "broker/net/handles.h"

namespace holler::net {

// Accepts connections from a listening socket. When accepting fails, as it does once descriptors
// run out, it reports errno and rests a moment, because libevent would retry without end.
class Listener {
 public:
  Listener(Loop& loop, Descriptor socket, std::function<void(Descriptor)> accepted,
           std::function<void(int)> failed);

 private:
  std::function<void(Descriptor)> accepted_;
  std::function<void(int)> failed_;
  Handle<evconnlistener> listener_;
  Timer rest_;
};

}  // namespace holler::net
