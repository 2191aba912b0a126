#include "client/src/net/resolver.h"

#include <netdb.h>

#include <cstring>
#include <thread>

namespace holler::detail {
namespace {

struct Lookup {
  void run(const Url& url) {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    status = ::getaddrinfo(url.host.c_str(), std::to_string(url.port).c_str(), &hints, &first);
    found.reset(first);
    done = true;
  }

  Owned<addrinfo> found{nullptr, ::freeaddrinfo};
  int status = 0;
  std::atomic<bool> done = false;
};

}  // namespace

// libevent's resolver writes to stderr when a name server fails, and ignores nsswitch.conf.
// getaddrinfo() cannot be interrupted, so it runs on a detached thread.
std::vector<Address> resolve(EventLoop& loop, const Url& url, Deadline deadline) {
  const auto lookup = std::make_shared<Lookup>();
  std::thread([lookup, url, waker = loop.waker()] {
    lookup->run(url);
    waker->wake();
  }).detach();

  while (!lookup->done) {
    if (Clock::now() >= deadline) throw Error(Error::kUnreachable, "the name lookup timed out");
    loop.wait(deadline);
  }
  if (lookup->status != 0) throw Error(Error::kUnreachable, ::gai_strerror(lookup->status));

  std::vector<Address> addresses;
  for (const addrinfo* entry = lookup->found.get(); entry != nullptr; entry = entry->ai_next) {
    Address& address = addresses.emplace_back();
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
    address.size = entry->ai_addrlen;
  }
  return addresses;
}

}  // namespace holler::detail
