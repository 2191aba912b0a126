#include "broker/core/text/text.h"
#include "broker/protocols/line/commands.h"

namespace holler::line {

core::Refusal write_statistics(ReplyWriter& replies) {
  const session::Statistics statistics = replies.context().admin().statistics();
  if (statistics.refusal) return statistics.refusal;
  for (const auto& [name, value] : statistics.figures) {
    replies.write_line("+INFO {} {}", name, value);
  }
  replies.write_line("+OK end of statistics");
  return std::nullopt;
}

core::Refusal write_topics(std::string_view filter, ReplyWriter& replies) {
  const auto [refusal, rows, omitted] = replies.context().admin().list_topics(filter);
  if (refusal) return refusal;
  for (const auto& [pattern, count] : rows) replies.write_line("+INFO {} {}", pattern, count);
  if (omitted == 0) {
    replies.write_line("+OK {} listed", rows.size());
  } else {
    replies.write_line("+OK {} listed and {} not; narrow it with TOPICS pattern", rows.size(),
                       omitted);
  }
  return std::nullopt;
}

core::Refusal write_help(std::string_view verb, ReplyWriter& replies) {
  const VerbInfo* info = find_verb(verb.substr(verb.starts_with('/') ? 1 : 0));
  if (info == nullptr && !verb.empty()) {
    return syntax_error(*find_verb("HELP"), core::quote(verb) + " is no command");
  }
  const std::string help = info == nullptr ? general_help() : help_for(*info);
  for (std::string_view rest = help; !rest.empty();) {
    replies.write_line("+INFO {}", core::take_until(rest, '\n'));
  }
  replies.write_line("+OK end of help");
  return std::nullopt;
}

}  // namespace holler::line
