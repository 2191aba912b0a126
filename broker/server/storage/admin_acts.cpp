#include "broker/server/storage/admin_acts.h"

#include <fmt/format.h>

#include <variant>

#include "broker/core/text/text.h"

namespace holler::server {
namespace {

struct AdminAct {
  // Clients make and drop queues that the broker has named as a matter of course.
  static std::string on_queue(std::string_view verb, std::string_view name, bool as_owner = false) {
    if (as_owner && name.starts_with(engine::kReservedPrefix)) return {};
    return fmt::format("{} the queue {}", verb, core::quote(name));
  }

  std::string operator()(const engine::DeleteQueue& command) const {
    return on_queue("drop", command.name, command.as_owner);
  }
  std::string operator()(const engine::Purge& command) const {
    return on_queue("purge", command.name, command.as_owner);
  }
  std::string operator()(const engine::Redrive& command) const {
    return on_queue("redrive", command.name);
  }
  std::string operator()(const engine::Unbind& command) const {
    return on_queue("unbind " + core::quote(command.pattern) + " from", command.name);
  }
  std::string operator()(const engine::ChangeQueue& command) const {
    if (!command.paused) return on_queue("change the settings of", command.name);
    return on_queue(*command.paused ? "pause" : "resume", command.name);
  }
  std::string operator()(const engine::ManageJob& command) const {
    const bool deletes = command.action == engine::ManageJob::Action::kDelete;
    return on_queue(fmt::format("{} the job {} of", deletes ? "delete" : "retry", command.job),
                    command.name);
  }
  std::string operator()(const engine::DeleteExchange& command) const {
    return "delete the exchange " + core::quote(command.name);
  }
  std::string operator()(const engine::Keep& command) const {
    return "keep the history of " + core::quote(command.pattern);
  }
  std::string operator()(const engine::Forget& command) const {
    return "forget the history of " + core::quote(command.pattern);
  }
  std::string operator()(const engine::ReadBackup& command) const {
    if (!command.from_start) return {};
    return command.of_all_namespaces ? "take a backup of the whole store" : "take a backup";
  }
  std::string operator()(const auto& /*command*/) const { return {}; }
};

}  // namespace

std::string describe_admin_act(const engine::Command& command) {
  return std::visit(AdminAct(), command);
}

std::string with_outcome(std::string_view act, const core::Refusal& refusal) {
  return refusal ? fmt::format("{}: failed with {}", act, core::name(refusal->code))
                 : fmt::format("{}: done", act);
}

}  // namespace holler::server
