#include "broker/net/listener.h"

#include <event2/listener.h>

#include <cerrno>

#include "broker/net/loop.h"

namespace holler::net {

Listener::Listener(Loop& loop, Descriptor socket, std::function<void(Descriptor)> accepted,
                   std::function<void(int)> failed)
    : accepted_(std::move(accepted)),
      failed_(std::move(failed)),
      listener_(own(evconnlistener_new(
          loop.base(),
          [](evconnlistener*, int connection, sockaddr*, int, void* self) {
            static_cast<Listener*>(self)->accepted_(Descriptor(connection));
          },
          this, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket.release()))),
      rest_(loop, [this] { evconnlistener_enable(listener_.get()); }) {
  evconnlistener_set_error_cb(listener_.get(), [](evconnlistener* listener, void* context) {
    auto* self = static_cast<Listener*>(context);
    self->failed_(errno);
    evconnlistener_disable(listener);
    self->rest_.start(core::Duration(100));
  });
}

}  // namespace holler::net
