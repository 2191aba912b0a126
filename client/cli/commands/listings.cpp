#include <fmt/format.h>

#include "client/cli/commands/commands.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/output/text.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

void print_counts(const std::vector<Count>& counts, bool json, Output& output) {
  if (json) {
    output.write_line(to_json(counts));
    return;
  }
  for (const auto& [name, value] : counts) {
    output.write_line(fmt::format("{} {}", output.highlight(printable(name)), value));
  }
}

std::string describe_broker(const BrokerStatus& broker, const Output& output) {
  std::string line = fmt::format("{} state={} release={}", output.highlight(printable(broker.name)),
                                 printable(broker.state), printable(broker.release));
  for (const auto& [name, value] : broker.stats)
    line += fmt::format(" {}={}", printable(name), value);
  return line;
}

class ListStats final : public Command {
  void declare(Arguments& arguments) override {
    arguments.flag("--cluster", cluster_, "List each broker of the cluster, on a line");
    arguments.flag("--json", json_, "Print one JSON object, or one for each broker");
  }

  void run(const Context& context) override {
    if (!cluster_) {
      print_counts(context.connect().stats(), json_, context.output);
      return;
    }
    for (const BrokerStatus& broker : context.connect().brokers()) {
      context.output.write_line(json_ ? to_json(broker) : describe_broker(broker, context.output));
    }
  }

  bool cluster_ = false;
  bool json_ = false;
};

class ListTopics final : public Command {
  void declare(Arguments& arguments) override {
    arguments.optional("FILTER", filter_, "Only patterns that this matches, or that match it");
    arguments.flag("--json", json_, "Print one JSON object");
  }
  void run(const Context& context) override {
    const Topics topics = context.connect().topics(filter_.value_or(""));
    if (topics.omitted > 0) {
      note(fmt::format("{} patterns are left out; give a filter to see them", topics.omitted));
    }
    print_counts(topics.patterns, json_, context.output);
  }

  std::optional<std::string> filter_;
  bool json_ = false;
};

class ListSubscribers final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("TOPIC", topic_, "A topic, without wildcards");
    arguments.flag("--follow", follows_,
                   "Print each join, leave and rename, starting with those who are there");
    arguments.flag("--json", json_, "Print one JSON object for each");
    arguments.exclusive({"--follow", "--json"});
  }

  void run(const Context& context) override {
    if (follows_) {
      follow(context);
      return;
    }
    const Presence presence = context.connect().presence(topic_);
    if (presence.omitted > 0) note(fmt::format("{} subscribers are left out", presence.omitted));
    if (presence.unanswered > 0)
      note(fmt::format("brokers that did not answer: {}", presence.unanswered));
    for (const Subscriber& each : presence.subscribers) {
      context.output.write_line(
          json_ ? to_json(each)
                : fmt::format("{} connection={}{}", context.output.highlight(printable(each.name)),
                              printable(each.connection),
                              each.client.empty() ? "" : " client=" + printable(each.client)));
    }
  }

  void follow(const Context& context) const {
    Client client = context.connect_to_listen();
    Inbox events = client.subscribe("_presence." + topic_);
    catch_interrupts();
    note("following the subscribers of " + topic_);
    while (!interrupted()) {
      if (const auto event = events.next(kPollInterval))
        context.output.write_line(printable(event->payload()));
      context.output.flush();
    }
  }

  std::string topic_;
  bool follows_ = false;
  bool json_ = false;
};

}  // namespace

void add_listings(Arguments& holler) {
  holler
      .subcommand({"who"}, "List who is subscribed to a topic", std::make_unique<ListSubscribers>())
      .example("See who would hear a message", "holler who orders.new")
      .example("Follow their comings and goings", "holler who orders.new --follow");
  holler
      .subcommand({"topics"}, "List the patterns that have subscribers, and how many",
                  std::make_unique<ListTopics>())
      .example("See who would get a message to a topic", "holler topics orders.new");
  holler.subcommand({"stats"}, "List the broker's counters", std::make_unique<ListStats>())
      .example("Read the counters in a script", "holler stats --json");
}

}  // namespace holler::cli
