#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/bench/dialect.h"

namespace holler::bench {

// Something other than a delivery that a broker may send.
struct Reply {
  std::string_view start;
  std::size_t more_lines = 0;  // line ends between `start` and the reply's end
  std::size_t more_bytes = 0;  // or, in a binary protocol, bytes
  bool is_pong = false;
  std::string_view answer;
};

// A protocol in which a delivery's bytes are known before it arrives.
struct Wire {
  struct Side {
    std::string (*greeting)(std::size_t connection);
    std::string_view ping;
  };

  Side publisher;
  Side subscriber;
  std::string (*subscribe)(std::string_view pattern, std::size_t subscription);
  std::string (*publish)(const Message&);
  std::string (*delivery)(const Message&, std::string_view pattern, std::size_t subscription);
  std::vector<Reply> replies;
};

// Encodes each feed, and what each audience is due, once, as a "tape". Publishing is then a write
// from a tape, and checking is a memcmp against one. The wire must outlive the dialect.
std::unique_ptr<Dialect> tape_dialect(const Wire& wire, const Workload& workload);

// A session that neither publishes a feed nor is due any delivery.
std::unique_ptr<Session> bystander_session(const Wire& wire);

}  // namespace holler::bench
