#include "client/cli/commands/list_storage.h"

#include <fmt/format.h>

#include "client/cli/output/text.h"

namespace holler::cli {
namespace {

std::string setting(std::string_view name, std::optional<std::uint64_t> number) {
  return number ? fmt::format(" {}={}", name, *number) : "";
}

std::string setting(std::string_view name, std::optional<Duration> time) {
  if (!time) return "";
  auto unit = kTimeUnits.front();
  for (const auto& larger : kTimeUnits) {
    if (*time >= larger.second && *time % larger.second == Duration::zero()) unit = larger;
  }
  return fmt::format(" {}={}{}", name, *time / unit.second, unit.first);
}

}  // namespace

std::string describe(const QueueInfo& queue, const Output& output) {
  std::string line = fmt::format("{} waiting={} delayed={} held={} consumers={}",
                                 output.highlight(printable(queue.name)), queue.waiting,
                                 queue.delayed, queue.held, queue.consumers);
  for (const std::string& pattern : queue.patterns) line += " pattern=" + printable(pattern);
  const QueueSettings& settings = queue.settings;
  line += setting("attempts", settings.attempts) + setting("backoff", settings.backoff) +
          setting("deadline", settings.deadline) + setting("max", settings.max) +
          setting("ttl", settings.ttl);
  if (settings.memory) line += settings.temporary ? " temporary" : " memory";
  if (queue.paused) line += " paused";
  return line;
}

std::string describe(const KeepRule& rule, const Output& output) {
  return output.highlight(printable(rule.pattern)) + setting("count", rule.settings.count) +
         setting("age", rule.settings.age);
}

}  // namespace holler::cli
