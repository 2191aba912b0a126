#include "client/cli/output/job_format.h"

#include <fmt/format.h>

#include <ranges>
#include <utility>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/output/text.h"

namespace holler::cli {
namespace {

using Facts = std::vector<std::pair<std::string_view, std::string>>;

// In the largest unit of which it has at least two.
std::string rough_time(Duration time) {
  auto unit = kTimeUnits.front();
  for (const auto& larger : kTimeUnits) {
    if (time >= 2 * larger.second) unit = larger;
  }
  return fmt::format("{}{}", time / unit.second, unit.first);
}

std::string quoted_if_needed(const std::string& text) {
  if (text.find_first_of(" \"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '"' ? "\\\"" : std::string(1, c);
  return quoted + '"';
}

// Those that apply.
Facts facts_of(const JobInfo& job) {
  Facts facts;
  // A dead letter's count starts again.
  if (job.state != "dead") facts.emplace_back("attempts", std::to_string(job.attempts));
  facts.emplace_back("age", rough_time(job.age));
  if (job.due_in > Duration::zero()) facts.emplace_back("due", rough_time(job.due_in));
  if (job.priority != 0) facts.emplace_back("priority", std::to_string(job.priority));
  if (!job.key.empty()) facts.emplace_back("key", job.key);
  if (job.behind != 0) facts.emplace_back("behind", std::to_string(job.behind));
  if (!job.holder.empty()) facts.emplace_back("holder", job.holder);
  if (!job.dead_reason.empty()) facts.emplace_back("dead-reason", job.dead_reason);
  if (!job.last_error.empty()) facts.emplace_back("error", job.last_error);
  return facts;
}

}  // namespace

std::string describe(const JobInfo& job, const Output& output) {
  std::string line = output.highlight(std::to_string(job.id)) + " " + printable(job.state);
  for (const auto& [name, value] : facts_of(job)) {
    line += fmt::format(" {}={}", name, quoted_if_needed(printable(value)));
  }
  const std::string_view payload = job.message.payload();
  return fmt::format("{} {} {}{}", line, output.highlight(printable(job.message.topic())),
                     printable(payload), payload.size() < job.payload_size ? "..." : "");
}

void print_in_full(const JobInfo& job, Output& output) {
  const auto print = [&](std::string_view name, std::string_view value) {
    output.write_line(fmt::format("{:<12}{}", name, printable(value)));
  };
  print("id", std::to_string(job.id));
  print("queue", job.queue);
  print("state", job.state);
  for (auto [name, value] : facts_of(job)) {
    // An error may have several lines.
    for (const auto line : std::views::split(value, '\n')) {
      print(std::exchange(name, ""), {line.begin(), line.end()});
    }
  }
  print("topic", job.message.topic());
  if (!job.message.reply_topic().empty()) print("reply", job.message.reply_topic());
  for (const auto& [name, value] : job.message.headers()) {
    if (name != "dead-reason") print("header", fmt::format("{}={}", name, value));
  }
  print("payload", job.message.payload());
}

}  // namespace holler::cli
