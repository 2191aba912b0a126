#pragma once

#include <sys/socket.h>

#include <array>
#include <map>
#include <string_view>
#include <thread>

#include "broker/net/listener.h"
#include "broker/net/socket.h"
#include "broker/protocols/amqp/protocol.h"
#include "broker/protocols/frame/protocol.h"
#include "broker/protocols/http/protocol.h"
#include "broker/protocols/line/protocol.h"
#include "broker/server/broker.h"
#include "broker/store/sqlite/open.h"
#include "tests/fuzz/require.h"

namespace holler::fuzz {

enum class Port { kLines, kFrames, kHttp, kAmqp, kStop };

// A whole broker on threads of this process, with both stores in memory. It listens on Unix sockets
// that the kernel names, as thousands of runs would use up the TCP ports.
class RunningBroker {
 public:
  RunningBroker(std::size_t threads, std::size_t max_memory)
      : broker_(settings(threads, max_memory), stores(max_memory),
                {line::protocol(), frame::protocol(), http::protocol(), amqp::protocol()}),
        // Only the broker's own thread may stop it.
        stopper_(
            broker_.main_loop(), listen(Port::kStop), [this](net::Descriptor) { broker_.stop(); },
            [](int) {}) {
    broker_.serve(listen(Port::kLines), "lines");
    broker_.serve(listen(Port::kFrames), "frames");
    broker_.serve(listen(Port::kHttp), "http");
    broker_.serve(listen(Port::kAmqp), "amqp");
    thread_ = std::jthread([this] { broker_.run(); });
  }

  ~RunningBroker() { connect(Port::kStop); }

  net::Descriptor connect(Port port) const {
    const net::Address& address = addresses_.at(static_cast<std::size_t>(port));
    net::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
    require(::connect(socket.get(), address.raw(), address.size) == 0, "the broker listens");
    return socket;
  }

  // The figures that clients raise for as long as they are connected.
  std::map<std::string_view, std::uint64_t> usage() const {
    std::map<std::string_view, std::uint64_t> figures;
    for (const auto& [name, value] : broker_.statistics()) {
      if (name == "connections" || name == "subscriptions" || name == "paused_publishers" ||
          name == "jobs_held" || name.starts_with("memory_")) {
        figures[name] = value;
      }
    }
    return figures;
  }

 private:
  static server::Settings settings(std::size_t threads, std::size_t max_memory) {
    server::Settings settings;
    settings.threads = threads;
    settings.limits.max_memory = max_memory;
    settings.limits.max_payload = 16 * core::kKiB;
    settings.warn = settings.inform = [](std::string_view) {};
    return settings;
  }

  static server::Stores stores(std::size_t max_memory) {
    const std::size_t share = core::Limits{.max_memory = max_memory}.memory_queue_share();
    return {.open_durable = [] { return sqlite::open_in_memory(0); },
            .open_memory = [share] { return sqlite::open_in_memory(share); },
            .read_fields = amqp::fields_reader()};
  }

  net::Descriptor listen(Port port) {
    net::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
    const sockaddr unnamed{.sa_family = AF_UNIX};
    require(::bind(socket.get(), &unnamed, sizeof(sa_family_t)) == 0 &&
                ::listen(socket.get(), SOMAXCONN) == 0,
            "a Unix socket can listen");
    addresses_.at(static_cast<std::size_t>(port)) = net::local_address(socket.get());
    return socket;
  }

  std::array<net::Address, 5> addresses_;
  server::Broker broker_;
  net::Listener stopper_;
  std::jthread thread_;
};

}  // namespace holler::fuzz
