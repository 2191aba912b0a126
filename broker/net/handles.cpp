#include "broker/net/handles.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>

namespace holler::net {

void FreeHandle::operator()(bufferevent* handle) const { bufferevent_free(handle); }
void FreeHandle::operator()(event* handle) const { event_free(handle); }
void FreeHandle::operator()(event_base* handle) const { event_base_free(handle); }
void FreeHandle::operator()(evconnlistener* handle) const { evconnlistener_free(handle); }

}  // namespace holler::net
