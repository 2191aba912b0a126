#include <algorithm>
#include <string>

#include "broker/core/text/text.h"
#include "broker/protocols/line/commands.h"

namespace holler::line {

namespace {

core::Refusal write_brokers(ReplyWriter& replies) {
  const auto [refusal, brokers] = replies.context().admin().list_brokers();
  if (refusal) return refusal;
  for (const session::BrokerStatus& broker : brokers) {
    std::string figures;
    for (const auto& [name, value] : broker.figures) figures += fmt::format(" {}={}", name, value);
    replies.write_line("+INFO {} state={} release={}{}", broker.name, broker.state_name(),
                       broker.release, figures);
  }
  replies.write_line("+OK {} listed", brokers.size());
  return std::nullopt;
}

}  // namespace

core::Refusal write_statistics(std::string_view scope, ReplyWriter& replies) {
  if (core::equal_ignoring_case(scope, "cluster")) return write_brokers(replies);
  if (!scope.empty()) return syntax_error(*find_verb("STATS"), "only cluster may follow it");
  const session::Statistics statistics = replies.context().admin().statistics();
  if (statistics.refusal) return statistics.refusal;
  for (const auto& [name, value] : statistics.figures) {
    replies.write_line("+INFO {} {}", name, value);
  }
  replies.write_line("+OK end of statistics");
  return std::nullopt;
}

core::Refusal write_topics(std::string_view filter, ReplyWriter& replies) {
  const auto [refusal, rows, omitted, unanswered] = replies.context().admin().list_topics(filter);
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

void write_subscribers(std::string_view topic, ReplyWriter& replies) {
  replies.begin_waiting();
  replies.context().chat().list_subscribers(
      topic, [&replies](const session::SubscriberListing& listing) {
        replies.end_waiting();
        if (listing.refusal) {
          replies.write_error(*listing.refusal);
          return;
        }
        for (const auto& [name, connection, client] : listing.rows) {
          std::string attributes;
          if (!client.empty()) append_attribute("client", client, attributes);
          std::ranges::replace(attributes, ';', ' ');
          replies.write_line("+INFO {} connection={}{}", name, connection, attributes);
        }
        replies.write_line(
            "+OK {} listed{}{}", listing.rows.size(),
            listing.omitted == 0 ? "" : fmt::format(" and {} not", listing.omitted),
            listing.unanswered.empty()
                ? ""
                : fmt::format("; brokers that did not answer: {}", listing.unanswered.size()));
      });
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
