#include "tests/bench/runner.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace holler::bench {
namespace {

// The brokers inherit it.
void raise_descriptor_limit() {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  checked(::setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

bool takes_part(const Contestant& contestant, const Row& row) {
  const Participants participants = row.participants;
  if (participants == Participants::kHollerAndOnePeer) {
    const std::optional<Target>& target = row.figures.front().target;
    return contestant.role == Role::kHoller || (target && contestant.name == target->peer);
  }
  if (participants == Participants::kHollerAlone) return contestant.role == Role::kHoller;
  if (participants == Participants::kLibraries) return contestant.library != nullptr;
  if (participants == Participants::kProducers) return contestant.producer != nullptr;
  if (participants == Participants::kWorkers) return contestant.worker != nullptr;
  if (participants == Participants::kAmqp) return contestant.speaks_amqp;
  if (participants == Participants::kTls) return contestant.handshake != Handshake::kNever;
  if (contestant.dialect == nullptr) return false;
  return participants == Participants::kEveryone || contestant.role != Role::kRelay;
}

std::string describe(const Row& row, const Sample& sample) {
  std::string text;
  for (std::size_t figure = 0; figure < row.figures.size(); ++figure) {
    text += format_value(sample.values.at(figure), row.figures[figure].unit) + "  ";
  }
  if (const std::optional<Cost>& cost = sample.cost) {
    text +=
        fmt::format("(CPU: broker {}, generator {})", format_value(cost->broker_cpu, kNanoseconds),
                    format_value(cost->generator_cpu, kNanoseconds));
  }
  return text;
}

// Returns a line of progress.
std::string run_once(const Row& row, const Trial& trial, Entry& entry) {
  try {
    return describe(row, entry.samples.emplace_back(row.measure(trial)));
  } catch (const std::exception& error) {
    return "FAILED: " + entry.failure.emplace(error.what());
  }
}

// Contestants take turns, so that a slow spell of the machine falls on all of them.
void run_row(RowResult& result, const Placement& placement, const Settings& settings,
             const std::string& heading) {
  placement.move_generator();
  const std::size_t runs = std::min(settings.runs, result.row->most_runs);
  for (std::size_t run = 1; run <= runs; ++run) {
    for (Entry& entry : result.entries) {
      if (entry.failure || run > entry.contestant->most_runs) continue;
      const Trial trial{entry.contestant, placement.broker, Seconds(settings.seconds)};
      fmt::print(stderr, "{} run {}/{}  {:<13} ", heading, run, runs, entry.contestant->name);
      fmt::print(stderr, "{}\n", run_once(*result.row, trial, entry));
    }
  }
}

}  // namespace

Results run_rows(const std::vector<Row>& rows, std::vector<Contestant> contestants,
                 const Settings& settings) {
  raise_descriptor_limit();
  const Placement anywhere = Placement::anywhere();
  const Placement pinned = settings.no_pin ? anywhere : anywhere.pinned();

  Results results{.settings = settings, .contestants = std::move(contestants)};
  for (const Contestant& contestant : results.contestants) {
    results.versions.push_back(version_of(contestant));
  }
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Row& row = rows[index];
    RowResult result{&row};
    for (const Contestant& contestant : results.contestants) {
      if (takes_part(contestant, row)) result.entries.push_back({&contestant});
    }
    if (result.entries.empty()) continue;
    run_row(result, row.pinned ? pinned : anywhere, settings,
            fmt::format("[{}/{}] {}", index + 1, rows.size(), row.name));
    results.rows.push_back(std::move(result));
  }
  anywhere.move_generator();
  return results;
}

}  // namespace holler::bench
