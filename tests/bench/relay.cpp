// The limit for any broker: copies each publisher's bytes, unparsed, to every subscriber.
// A connection whose first byte is '?' is a subscriber, and whatever it sends is echoed.

#include <array>
#include <cstdio>
#include <exception>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/bench/system.h"

namespace holler::bench {
namespace {

// Blocking is safe, because the generator never stops reading.
void send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent = checked(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

class Relay {
 public:
  Relay() {
    const unsigned port = Loopback::bind_free_port(listener_);
    checked(::listen(listener_.get(), SOMAXCONN), "listen");
    watch(listener_.get());
    checked(std::fprintf(stderr, "listening on 127.0.0.1:%u\n", port), "fprintf");
  }

  [[noreturn]] void run() {
    std::array<epoll_event, 64> events{};
    while (true) {
      const int count =
          checked(::epoll_wait(epoll_.get(), events.data(), events.size(), -1), "epoll_wait");
      for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
        if (event.data.fd == listener_.get()) {
          accept();
        } else {
          serve(event.data.fd);
        }
      }
    }
  }

 private:
  enum class Part : std::uint8_t { kUnknown, kPublisher, kSubscriber };
  struct Peer {
    Descriptor socket;
    Part part = Part::kUnknown;
  };

  void watch(int socket) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = socket}};
    checked(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
  }

  void accept() {
    const int socket =
        checked(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept");
    const Peer& peer = peers_.emplace(socket, Peer{Descriptor(socket)}).first->second;
    switch_on(peer.socket, IPPROTO_TCP, TCP_NODELAY);
    watch(socket);
  }

  void serve(int socket) {
    const auto size = ::recv(socket, buffer_.data(), buffer_.size(), 0);
    if (size <= 0) {
      std::erase(subscribers_, socket);
      peers_.erase(socket);
      return;
    }
    const std::string_view bytes(buffer_.data(), static_cast<std::size_t>(size));
    Part& part = peers_.at(socket).part;
    if (part == Part::kUnknown) {
      part = bytes.front() == '?' ? Part::kSubscriber : Part::kPublisher;
      if (part == Part::kSubscriber) subscribers_.push_back(socket);
    }
    if (part == Part::kSubscriber) {
      send_all(socket, bytes);
    } else {
      for (const int subscriber : subscribers_) send_all(subscriber, bytes);
    }
  }

  Descriptor epoll_ = new_epoll();
  Descriptor listener_ = tcp_socket();
  std::unordered_map<int, Peer> peers_;
  std::vector<int> subscribers_;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{256} * 1024);
};

}  // namespace
}  // namespace holler::bench

int main() {
  try {
    holler::bench::Relay().run();
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
    return 1;
  }
}
