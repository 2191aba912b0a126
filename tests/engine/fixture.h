#pragma once

#include <string>

#include "broker/server/permissions.h"
#include "tests/engine/exchange_fixture.h"

namespace holler::engine {

class PromiseFixture : public ExchangeFixture {
 protected:
  using Verdict = Settle::Verdict;

  PromiseFixture() {
    permit = server::permit_again;
    crash_and_restart();
  }

  static QueueTraits dying_into(std::string queue, QueueTraits traits = {}) {
    traits.dead_letter_exchange = "";
    traits.dead_letter_key = std::move(queue);
    return traits;
  }
  // More than the store in memory can hold.
  static Send flood(const std::string& queue, ChannelId channel = 0) {
    Send order{.channel = channel};
    for (int number = 0; number < 100; ++number) {
      order.letters.push_back(letter(std::string(50'000, ' '), {"", queue}));
    }
    return order;
  }
  void tell(core::ClientId client, Order order) {
    engine->submit({client, 0, std::move(order)});
    run_until_idle();
  }
  bool is_answered(std::uint64_t ticket) {
    run_until_idle();
    return answers.contains(ticket);
  }
};

}  // namespace holler::engine
