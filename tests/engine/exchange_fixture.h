#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/engine/engine_fixture.h"

namespace holler::engine {

// Short ways to use exchanges and AMQP's queues.
class ExchangeFixture : public EngineFixture {
 protected:
  using Strings = std::vector<std::string>;
  using Kind = ExchangeSpec::Kind;
  using Overflow = amqp::QueueArguments::Overflow;
  using Reason = Death::Reason;
  using Action = Settle::Action;

  static amqp::QueueArguments dead_lettering_to(std::string queue,
                                                amqp::QueueArguments arguments = {}) {
    arguments.dead_letter_exchange = "";
    arguments.dead_letter_key = std::move(queue);
    return arguments;
  }

  // More than the store in memory can hold. Each payload begins with its number.
  static ToExchanges flood(const std::string& queue, ScopeId scope = 0) {
    ToExchanges command{.scope = scope};
    for (int number = 0; number < 100; ++number) {
      command.entries.push_back(
          entry(std::to_string(number) + std::string(50'000, ' '), {"", queue}));
    }
    return command;
  }

  void tell(ClientId client, Command command) {
    engine->submit({client, 0, std::move(command)});
    run_until_idle();
  }

  bool is_answered(std::uint64_t command_id) {
    run_until_idle();
    return answers.contains(command_id);
  }

  static Publish::Entry entry(std::string payload, Envelope envelope) {
    return {{.payload = std::move(payload), .options = core::options_with(std::move(envelope))}};
  }
  static ToExchanges to(std::string exchange, std::string key, std::string payload = "x") {
    return {{entry(std::move(payload), {std::move(exchange), std::move(key)})}};
  }

  void expect(core::ClientId client, Given command, std::string_view expected = "ok") {
    EXPECT_EQ(run(client, std::move(command)), expected) << "command " << last_command_id;
  }
  void declare(std::string name, amqp::QueueArguments arguments = {}) {
    expect(1, AmqpQueue{std::move(name), std::move(arguments)});
  }
  void fill(const std::string& queue, const Strings& payloads) {
    ToExchanges command;
    for (const std::string& payload : payloads) {
      command.entries.push_back(entry(payload, {"", queue}));
    }
    expect(1, std::move(command));
  }
  const Answer& answer() { return answers.at(last_command_id); }
  std::vector<std::size_t> failures() {
    std::vector<std::size_t> entries;
    if (!answer().results) return entries;
    for (const EntryFailure& failure : answer().results->failures) entries.push_back(failure.index);
    return entries;
  }

  // The payloads that were handed out since the last call, with a ! for a repeat.
  Strings received() {
    Strings payloads;
    for (auto& [client, job] : std::exchange(deliveries, {})) {
      payloads.push_back(job.message.payload + (job.attempt > 1 ? "!" : ""));
      last[job.message.payload] = std::move(job);
    }
    return payloads;
  }
  Strings drain(const std::string& queue) {
    while (run(99, Get{.name = queue, .no_ack = true}) == "ok" && answer().count == 1) {
    }
    EXPECT_FALSE(answer().refusal) << queue;
    return received();
  }
  void settle(core::ClientId client, const Strings& payloads, Settle::Action action) {
    Settle command{.action = action, .is_unconfirmed = true};
    for (const std::string& payload : payloads) {
      command.deliveries.push_back(last.at(payload).delivery);
    }
    expect(client, std::move(command));
  }

  std::map<std::string, JobDelivery> last;  // By payload.
};

}  // namespace holler::engine
