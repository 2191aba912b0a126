#pragma once

#include <sys/socket.h>

#include <vector>

#include "client/src/net/event_loop.h"
#include "client/src/net/url.h"

namespace holler::detail {

struct Address {
  sockaddr_storage storage;
  socklen_t size;
};

// Every address of the URL's host, in the system's order of preference. Throws if there is none by
// the deadline, or if the loop is stopped.
std::vector<Address> resolve(EventLoop& loop, const Url& url, Deadline deadline);

}  // namespace holler::detail
