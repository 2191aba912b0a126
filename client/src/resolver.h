#pragma once

#include <sys/socket.h>

#include <vector>

#include "client/src/loop.h"
#include "client/src/url.h"

namespace holler::detail {

struct Address {
  sockaddr_storage storage;
  socklen_t size;
};

// Every address of the URL's host, in the system's order of preference. Throws if there is none by
// the deadline, or if the loop is stopped.
std::vector<Address> resolve(Loop& loop, const Url& url, Deadline deadline);

}  // namespace holler::detail
