#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/engine/engine_fixture.h"

namespace holler::engine {

// Short ways to use exchanges and plain queues.
class ExchangeFixture : public EngineFixture {
 protected:
  using Strings = std::vector<std::string>;
  using Kind = ExchangeTraits::Kind;
  using Overflow = QueueTraits::Overflow;
  using Reason = Death::Reason;

  static Send::Letter letter(std::string payload, Envelope envelope) {
    return {{.payload = std::move(payload),
             .envelope = std::make_shared<Envelope>(std::move(envelope))}};
  }
  static Send to(std::string exchange, std::string key, std::string payload = "x") {
    return {{letter(std::move(payload), {std::move(exchange), std::move(key)})}};
  }

  void expect(core::ClientId client, Order order, std::string_view expected = "ok") {
    EXPECT_EQ(run(client, std::move(order)), expected) << "command " << last_ticket;
  }
  void declare(std::string name, QueueTraits traits = {}) {
    expect(1, DeclareQueue{std::move(name), std::move(traits)});
  }
  void fill(const std::string& queue, const Strings& payloads) {
    Send order;
    for (const std::string& payload : payloads)
      order.letters.push_back(letter(payload, {"", queue}));
    expect(1, std::move(order));
  }
  const Answer& answer() { return answers.at(last_ticket); }
  std::vector<std::size_t> failures() {
    std::vector<std::size_t> letters;
    if (!answer().results) return letters;
    for (const PublishFailure& failure : answer().results->failures)
      letters.push_back(failure.letter);
    return letters;
  }

  // The payloads that were handed out since the last call, with a ! for a repeat.
  Strings received() {
    Strings payloads;
    for (auto& [client, job] : std::exchange(handouts, {})) {
      payloads.push_back(job.content.payload + (job.attempt > 1 ? "!" : ""));
      last[job.content.payload] = std::move(job);
    }
    return payloads;
  }
  Strings drain(const std::string& queue) {
    while (run(99, Get{.name = queue, .no_ack = true}) == "ok" && answer().count == 1) {
    }
    EXPECT_FALSE(answer().refusal) << queue;
    return received();
  }
  void settle(core::ClientId client, const Strings& payloads, Settle::Verdict verdict) {
    SettleMany order{.verdict = verdict};
    for (const std::string& payload : payloads)
      order.deliveries.push_back(last.at(payload).delivery);
    expect(client, std::move(order));
  }

  std::map<std::string, JobDelivery> last;  // By payload.
};

}  // namespace holler::engine
