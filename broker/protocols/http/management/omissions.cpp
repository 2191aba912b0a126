#include "broker/protocols/http/management/omissions.h"

#include <fmt/format.h>
#include <algorithm>

#include "broker/core/text/text.h"

namespace holler::http::management {
namespace {

constexpr std::size_t kMaxKeptOfAKind = 5000;
constexpr std::size_t kMaxOwnLines = 50;  // In the reason, and for each kind in the log.
constexpr std::size_t kNamesInALine = 100;

std::string to_line(const Omission& omission) {
  const ImportItem& item = omission.item;
  std::string line;
  if (!omission.part.empty())
    line = fmt::format("the {} {} of ", omission.part, core::quote(omission.part_name));
  line += fmt::format("the {} ", item.kind);
  if (item.kind == "binding") line += "from " + core::quote(item.source) + " to ";
  line += core::quote(item.name);
  if (!item.vhost.empty()) line += " in " + core::quote(item.vhost);
  return line + ": " + omission.reason;
}

Tree describe_omission(const Omission& omission) {
  const ImportItem& item = omission.item;
  Tree entry{{"kind", item.kind}, {"name", item.name}, {"reason", omission.reason}};
  if (item.kind == "binding") entry["source"] = item.source;
  if (!omission.part.empty()) entry[std::string(omission.part)] = omission.part_name;
  if (!item.vhost.empty()) entry["vhost"] = item.vhost;
  return entry;
}

}  // namespace

void Omissions::add(Omission omission, bool is_failure) {
  auto group = std::ranges::find_if(groups_, [&](const Group& each) {
    return each.kind == omission.item.kind && each.is_failure == is_failure;
  });
  if (group == groups_.end()) group = groups_.insert(group, Group{omission.item.kind, is_failure});
  ++count_;
  has_failures_ |= is_failure;
  if (++group->count <= kMaxOwnLines) log_("could not import " + to_line(omission));
  if (group->count <= kMaxKeptOfAKind) group->kept.push_back(std::move(omission));
}

void Omissions::log_the_rest() const {
  for (const Group& group : groups_) {
    for (std::size_t first = kMaxOwnLines; first < group.kept.size(); first += kNamesInALine) {
      std::string names;
      for (std::size_t at = first; at < std::min(first + kNamesInALine, group.kept.size()); ++at)
        names.append(" ").append(core::quote(group.kept[at].item.name));
      log_(fmt::format("could not import all or part of each {} of these:{}", group.kind, names));
    }
    if (group.count > group.kept.size()) {
      log_(fmt::format("could not import {} more of the kind {}", group.count - group.kept.size(),
                       group.kind));
    }
  }
}

std::string Omissions::first_lines() const {
  std::string text;
  std::size_t lines = 0;
  for (const bool is_failure : {true, false}) {
    for (const Group& group : groups_) {
      if (group.is_failure != is_failure) continue;
      for (std::size_t at = 0; at < group.kept.size() && lines < kMaxOwnLines; ++at, ++lines)
        text += "\n  " + to_line(group.kept[at]);
    }
  }
  if (lines < count_) text += fmt::format("\n  and {} more; see the broker's log", count_ - lines);
  return text;
}

std::string Omissions::write_report(Tree object) const {
  std::string entries;
  std::size_t unnamed = count_;
  for (const Group& group : groups_) {
    unnamed -= group.kept.size();
    for (const Omission& omission : group.kept)
      entries.append(entries.empty() ? "" : ",").append(to_text(describe_omission(omission)));
  }
  if (unnamed > 0) object["more_not_imported"] = unnamed;
  std::string text = to_text(object);
  text.pop_back();
  text.append(R"(,"not_imported":[)").append(entries).append("]}\n");
  return text;
}

}  // namespace holler::http::management
