#include "broker/net/listener.h"

#include <event2/listener.h>

#include <cerrno>

#include "broker/net/loop.h"

namespace holler::net {

Listener::Listener(Loop& loop, Descriptor socket, std::function<void(Descriptor)> on_accepted,
                   std::function<void(int)> on_failed)
    : on_accepted_(std::move(on_accepted)),
      on_failed_(std::move(on_failed)),
      listener_(own(evconnlistener_new(
          loop.base(),
          [](evconnlistener*, int connection, sockaddr*, int, void* self) {
            static_cast<Listener*>(self)->on_accepted_(Descriptor(connection));
          },
          this, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket.release()))),
      retry_(loop, [this] { evconnlistener_enable(listener_.get()); }) {
  evconnlistener_set_error_cb(listener_.get(), [](evconnlistener* listener, void* context) {
    auto* self = static_cast<Listener*>(context);
    self->on_failed_(errno);
    evconnlistener_disable(listener);
    self->retry_.start(core::Duration(100));
  });
}

void Listener::set_accepting(bool is_accepting) {
  is_accepting ? evconnlistener_enable(listener_.get()) : evconnlistener_disable(listener_.get());
}

}  // namespace holler::net
