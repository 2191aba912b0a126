#pragma once

#include <cstdint>
#include <string>

#include "tests/support/broker.h"
#include "tests/support/line_client.h"

namespace holler::test {

// The seqs that a broker will give next, until it is restarted. They start at the clock.
class Seqs {
 public:
  explicit Seqs(const Broker& broker) {
    LineClient client(broker.endpoint());
    client.run("KEEP seqs");
    const std::string refusal = client.ask("SUBSCRIBE;after=9000000000000000000 seqs");
    newest_ = std::stoull(refusal.substr(refusal.find_first_of("0123456789")));
    client.run("FORGET seqs");
  }

  // That of the first kept message from now on, of the second, and so on.
  std::uint64_t operator[](std::uint64_t ordinal) const { return newest_ + ordinal; }
  std::string text(std::uint64_t ordinal) const { return std::to_string((*this)[ordinal]); }
  std::string after(std::uint64_t ordinal) const { return "after=" + text(ordinal); }

 private:
  std::uint64_t newest_ = 0;
};

}  // namespace holler::test
