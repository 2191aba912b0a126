#include <fmt/format.h>

#include <algorithm>

#include "tests/bench/report.h"

namespace holler::bench {
namespace {

constexpr std::size_t kColumns = 2;
constexpr std::size_t kMargin = 16;
constexpr std::size_t kPanelWidth = 440;
constexpr std::size_t kLineHeight = 18;
constexpr std::size_t kNameWidth = 95;
constexpr double kLongestBar = 250;

std::string_view colour(Role role) {
  switch (role) {
    case Role::kHoller:
      return "#d9480f";
    case Role::kVariant:
      return "#f5a56b";
    case Role::kPeer:
      return "#4c78a8";
    case Role::kRelay:
      break;
  }
  return "#adb5bd";
}

// Bars start at zero, and each panel has its own scale.
std::string panel(const RowResult& result, std::size_t index) {
  const Figure& figure = result.row->figures[index];
  double longest = 0;
  for (const Entry& entry : result.entries) {
    longest = std::max(longest, entry.median_value(index).value_or(0));
  }
  std::string svg =
      fmt::format(R"(<text y="12"><tspan font-weight="bold">{}</tspan> ({} is better)</text>)",
                  figure.label, figure.unit.more_is_better ? "more" : "less");
  std::size_t top = 0;
  for (const Entry& entry : result.entries) {
    top += kLineHeight;
    const std::optional<double> value = entry.median_value(index);
    const double width = value && *value > 0 ? kLongestBar * *value / longest : 0;
    svg += fmt::format(
        "\n"
        R"(<text y="{0}">{1}</text><rect x="{2}" y="{3}" width="{4:.1f}" height="14" fill="{5}"/>)"
        R"(<text x="{6:.1f}" y="{0}">{7}</text>)",
        top + 12, entry.contestant->name, kNameWidth, top + 1, width,
        colour(entry.contestant->role), kNameWidth + width + 5,
        value ? format_value(*value, figure.unit) : "failed");
  }
  return svg;
}

}  // namespace

std::string chart(const Results& results) {
  const std::size_t panel_height = (results.contestants.size() + 2) * kLineHeight;
  std::string panels;
  std::size_t count = 0;
  for (const RowResult& result : results.rows) {
    if (result.row->participants == Participants::kHollerAlone) continue;
    for (std::size_t figure = 0; figure < result.row->figures.size(); ++figure, ++count) {
      panels += fmt::format("<g transform=\"translate({} {})\">\n{}\n</g>\n",
                            kMargin + (count % kColumns * kPanelWidth),
                            kMargin + (count / kColumns * panel_height), panel(result, figure));
    }
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="sans-serif" font-size="12">)"
      "\n<title>Holler beside other brokers</title>\n"
      R"(<rect width="{0}" height="{1}" fill="white"/>)"
      "\n{2}</svg>\n",
      kMargin + (kColumns * kPanelWidth),
      kMargin + ((count + kColumns - 1) / kColumns * panel_height), panels);
}

}  // namespace holler::bench
