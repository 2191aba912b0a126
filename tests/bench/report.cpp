#include "tests/bench/report.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <utility>

namespace holler::bench {
namespace {

using Cells = std::vector<std::string>;

std::string table_line(const Cells& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) line += fmt::format(" {} |", cell);
  return line + '\n';
}

// Empty if there are no lines.
std::string section(std::string_view title, std::string_view preface, const Cells& header,
                    const std::vector<Cells>& lines) {
  if (lines.empty()) return {};
  std::string text = fmt::format("## {}\n\n{}\n\n", title, preface);
  text += table_line(header) + table_line(Cells(header.size(), "---"));
  for (const Cells& line : lines) text += table_line(line);
  return text + '\n';
}

// `first`, and then a cell for each contestant.
Cells across(const Results& results, std::string first,
             const std::function<std::string(const Contestant&)>& cell) {
  Cells cells{std::move(first)};
  for (const Contestant& contestant : results.contestants) cells.push_back(cell(contestant));
  return cells;
}

Cells names(const Results& results, std::string first) {
  return across(results, std::move(first), &Contestant::name);
}

std::string value_cell(const RowResult& result, const Entry* entry, std::size_t figure) {
  if (entry == nullptr) return {};
  const std::optional<double> value = entry->median_value(figure);
  return value ? format_value(*value, result.row->figures[figure].unit) : "**failed**";
}

void for_each_figure(const Results& results,
                     const std::function<void(const RowResult&, std::size_t)>& visit) {
  for (const RowResult& result : results.rows) {
    for (std::size_t figure = 0; figure < result.row->figures.size(); ++figure) {
      visit(result, figure);
    }
  }
}

std::string figure_tables(const Results& results) {
  std::vector<Cells> compared;
  std::vector<Cells> alone;
  for_each_figure(results, [&](const RowResult& result, std::size_t figure) {
    const std::string& label = result.row->figures[figure].label;
    const auto [ratio, target, verdict] = judge(result, figure);
    if (result.row->participants == Participants::kHollerAlone) {
      alone.push_back({label, value_cell(result, result.entries.data(), figure), target, verdict});
      return;
    }
    Cells& line = compared.emplace_back(across(results, label, [&](const Contestant& contestant) {
      return value_cell(result, result.find(contestant), figure);
    }));
    line.insert(line.end(), {ratio, target, verdict});
  });
  Cells header = names(results, "workload");
  header.insert(header.end(), {"holler ÷ best peer", "target", "result"});
  return section("Against the peers", "Rates are deliveries a second.", header, compared) +
         section("Holler alone",
                 "Shards, logins, backlogs, and growth at two sizes ten times apart.",
                 {"measure", "holler", "target", "result"}, alone);
}

std::string variant_table(const Results& results, const Contestant& variant) {
  std::vector<Cells> lines;
  for_each_figure(results, [&](const RowResult& result, std::size_t index) {
    const Entry* entry = result.find(variant);
    if (entry == nullptr) return;
    const Figure& figure = result.row->figures[index];
    const std::optional<double> own = entry->median_value(index);
    const std::optional<double> holler = result.holler_value(index);
    if (!own || !holler) return;
    const double share = figure.unit.more_is_better ? *own / *holler : *holler / *own;
    lines.push_back({figure.label, format_value(share, kShare),
                     "≥ " + format_value(variant.least_share, kShare),
                     share >= variant.least_share ? "met" : "**missed**"});
  });
  return section(variant.name + " beside holler", "Above 100% is better than holler.",
                 {"workload", variant.name, "target", "result"}, lines);
}

std::string cost_cell(const Entry* entry) {
  const std::optional<Cost> cost = entry == nullptr ? std::nullopt : entry->median_cost();
  if (!cost) return {};
  const auto part = [elapsed = cost->elapsed](double cpu) {
    return fmt::format("{} ({:.0f}%)", format_value(cpu, {.scale = kNanoseconds.scale}),
                       100 * cpu / elapsed);
  };
  return fmt::format("{} / {}", part(cost->broker_cpu), part(cost->generator_cpu));
}

std::string cost_table(const Results& results) {
  std::vector<Cells> lines;
  for (const RowResult& result : results.rows) {
    if (result.row->participants == Participants::kHollerAlone) continue;
    lines.push_back(
        across(results, fmt::format("`{}`", result.row->name),
               [&](const Contestant& contestant) { return cost_cell(result.find(contestant)); }));
  }
  return section("CPU time",
                 "Nanoseconds for each delivery, user and system, as broker / generator, each with "
                 "its share of one core. A generator near 100% may be what limits the row.",
                 names(results, "row"), lines);
}

std::string failure_list(const Results& results) {
  std::string list;
  for (const RowResult& result : results.rows) {
    for (const Entry& entry : result.entries) {
      if (!entry.failure) continue;
      list += fmt::format("`{}`, {}:\n\n```\n{}\n```\n\n", result.row->name, entry.contestant->name,
                          *entry.failure);
    }
  }
  return list.empty() ? list : "## Failures\n\n" + list;
}

std::string machine() {
  utsname system{};
  checked(::uname(&system), "uname");
  const Placement all = Placement::anywhere();
  return fmt::format("{} CPUs ({}, {}), {:.0f} GiB of memory, Linux {}", CPU_COUNT(&all.broker),
                     proc_field("/proc/cpuinfo", "model name"), std::data(system.machine),
                     std::stod(proc_field("/proc/meminfo", "MemTotal")) / kMiB,
                     std::data(system.release));
}

}  // namespace

std::string result_tables(const Results& results) {
  std::string text = figure_tables(results);
  for (const Contestant& contestant : results.contestants) {
    if (contestant.role == Role::kVariant) text += variant_table(results, contestant);
  }
  return text + cost_table(results) + failure_list(results);
}

std::string method_notes(const Results& results) {
  std::vector<Cells> contestants;
  for (std::size_t index = 0; index < results.contestants.size(); ++index) {
    const Contestant& contestant = results.contestants[index];
    contestants.push_back({contestant.name, results.versions[index], contestant.settings});
  }
  std::vector<Cells> rows;
  rows.reserve(results.rows.size());
  for (const RowResult& result : results.rows) {
    rows.push_back({fmt::format("`{}`", result.row->name), result.row->method});
  }
  const Settings& settings = results.settings;
  const std::string method = fmt::format(
      "Each figure is the median of {} run(s), in which the contestants take turns, each time with "
      "a fresh broker and data directory, on loopback. {} A flood warms up, publishes for {} s, "
      "and is timed until its "
      "last delivery. Every protocol gets the same number of messages in flight: as many as fit in "
      "512 KiB with 48 B of framing each, counted to the slowest subscriber. Only the durable rows "
      "have confirms, and their own limit in flight. Every delivered byte is compared with what "
      "was due, in order, and the counts "
      "are audited at the end. Only ratios within one report carry over to other machines.",
      settings.runs,
      settings.no_pin ? "No process is pinned, in any row."
                      : "The broker is pinned to one CPU and the generator to another, unless the "
                        "row says otherwise.",
      settings.seconds);
  return section("Contestants", "Measured on " + machine() + ".", {"name", "version", "settings"},
                 contestants) +
         section("Method", method, {"row", "what is measured"}, rows);
}

}  // namespace holler::bench
