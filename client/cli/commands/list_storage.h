#pragma once

#include <fmt/format.h>

#include "client/cli/command.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"

namespace holler::cli {

// One line for people, with the settings written as flags take them.
std::string describe(const QueueInfo& queue, const Output& output);
std::string describe(const KeepRule& rule, const Output& output);

// `queue list` and `keep list`: prints one of the lists of a Storage, whose items are `noun`s.
template <class Item>
class ListStorage final : public Command {
 public:
  ListStorage(std::vector<Item> Storage::* list, const char* noun) : list_(list), noun_(noun) {}

 private:
  void declare(Arguments& arguments) override {
    arguments.flag("--json", json_, fmt::format("Print each {} as a line of JSON", noun_));
  }
  void run(const Context& context) override {
    const Storage storage = context.connect().storage();
    if (storage.omitted > 0) {
      note(fmt::format("{} queues and rules did not fit in the broker's answer", storage.omitted));
    }
    for (const Item& item : storage.*list_) {
      context.output.write_line(json_ ? to_json(item) : describe(item, context.output));
    }
  }

  std::vector<Item> Storage::* list_;
  const char* noun_;
  bool json_ = false;
};

}  // namespace holler::cli
