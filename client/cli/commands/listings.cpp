#include <fmt/format.h>

#include "client/cli/commands/commands.h"
#include "client/cli/json.h"
#include "client/cli/output.h"
#include "client/cli/text.h"

namespace holler::cli {
namespace {

class Listing : public Command {
 protected:
  void declare(Arguments& arguments) override {
    arguments.flag("--json", json_, "Print one JSON object");
  }

 private:
  virtual std::vector<Count> fetch(Client& client) const = 0;

  void run(const Context& context) final {
    Client client = context.connect();
    const std::vector<Count> counts = fetch(client);
    Output& output = context.output;
    if (json_) {
      output.write_line(to_json(counts));
      return;
    }
    for (const auto& [name, value] : counts) {
      output.write_line(fmt::format("{} {}", output.highlight(printable(name)), value));
    }
  }

  bool json_ = false;
};

class ListTopics final : public Listing {
  void declare(Arguments& arguments) override {
    arguments.optional("FILTER", filter_, "Only patterns that this matches, or that match it");
    Listing::declare(arguments);
  }

  std::vector<Count> fetch(Client& client) const override {
    Topics topics = client.topics(filter_.value_or(""));
    if (topics.omitted > 0) {
      note(fmt::format("{} patterns are left out; give a filter to see them", topics.omitted));
    }
    return std::move(topics.patterns);
  }

  std::optional<std::string> filter_;
};

class ListStats final : public Listing {
  std::vector<Count> fetch(Client& client) const override { return client.stats(); }
};

}  // namespace

void add_listings(Arguments& holler) {
  holler
      .subcommand({"topics"}, "List the patterns that have subscribers, and how many",
                  std::make_unique<ListTopics>())
      .example("See who would get a message to a topic", "holler topics orders.new");
  holler.subcommand({"stats"}, "List the broker's counters", std::make_unique<ListStats>())
      .example("Read the counters in a script", "holler stats --json");
}

}  // namespace holler::cli
