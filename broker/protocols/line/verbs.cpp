#include "broker/protocols/line/verbs.h"

#include <fmt/core.h>

#include <array>

#include "broker/core/text.h"

namespace holler::line {
namespace {

constexpr VerbInfo reserved(std::string_view name) {
  return {name, Verb::kReserved, Shape::kWords, "",
          "is reserved for queues and history, which this broker does not have"};
}

constexpr auto kVerbs = std::to_array<VerbInfo>({
    {"PUBLISH", Verb::kPublish, Shape::kTopicAndPayload, "topic payload",
     "sends a message to a topic's subscribers",
     "A topic is words joined by dots. The payload is the rest of the line.\n"
     "Attributes follow the verb with no blank, and their values are percent-encoded:\n"
     "  ;h.NAME=value  adds a header\n"
     "  ;reply=topic   says where to answer\n"
     "  ;escaped       reads \\n, \\r, \\\\ and \\xHH in the payload as those bytes\n",
     "PUBLISH;h.table=4 orders.new two pizzas"},
    {"SUBSCRIBE", Verb::kSubscribe, Shape::kWord, "pattern",
     "brings you messages as: MESSAGE topic payload",
     "In a pattern, * stands for one word and # for any number of words.\n"
     "A payload with control bytes comes as MESSAGE;escaped, with \\n, \\r, \\\\ and \\xHH.\n",
     "SUBSCRIBE orders.*"},
    {"UNSUBSCRIBE", Verb::kUnsubscribe, Shape::kWord, "pattern", "ends a subscription",
     "UNSUBSCRIBE room leaves the chat, and SUBSCRIBE room returns to it.\n",
     "UNSUBSCRIBE orders.*"},
    {"REQUEST", Verb::kRequest, Shape::kTopicAndPayload, "topic payload",
     "publishes, and waits for one REPLY",
     "Subscribers get MESSAGE;reply=R topic payload, and answer with PUBLISH R answer.\n"
     "It takes ;timeout=5s (or 250ms, 2m), ;h.NAME=value and ;escaped.\n"
     "Later commands wait for it. Ctrl-C gives up and quits.\n",
     "REQUEST;timeout=30s quote AAPL"},
    {"SAY", Verb::kSay, Shape::kPayload, "text", "chats, even if the text looks like a command",
     "It takes ;escaped, as PUBLISH does.\n", "SAY HELP is on its way"},
    {"MODE", Verb::kMode, Shape::kWords, "raw|quiet|verbose",
     "sets this connection up for a script",
     "raw      only LF ends a line, all other bytes are data, and you leave the room\n"
     "quiet    no +OK for PUBLISH; errors still come\n"
     "verbose  undoes quiet\n",
     "MODE raw quiet"},
    {"PING", Verb::kPing, Shape::kNothing, "", "answers PONG once all earlier commands are done",
     "A script ends with it, to be sure that the broker has everything.\n", "PING"},
    {"CLIENT", Verb::kClient, Shape::kWord, "name", "names this connection in the broker's log", "",
     "CLIENT billing"},
    {"TOPICS", Verb::kTopics, Shape::kOptionalWord, "[pattern]",
     "lists subscribed patterns and their counts",
     "With a pattern, it lists those that the pattern matches.\n"
     "With a topic, it lists those that would get a message to it.\n",
     "TOPICS orders.#"},
    {"STATS", Verb::kStats, Shape::kNothing, "", "lists the broker's counters", "", "STATS"},
    {"HELP", Verb::kHelp, Shape::kOptionalWord, "[verb]", "explains a command, with an example", "",
     "HELP PUBLISH"},
    {"QUIT", Verb::kQuit, Shape::kNothing, "", "closes the connection, as Ctrl-C and Ctrl-D do", "",
     "QUIT"},
    {"AUTH", Verb::kAuth, Shape::kWords, "user password",
     "is reserved for logging in; this broker has no users"},
    reserved("QUEUE"),
    reserved("QUEUES"),
    reserved("CONSUME"),
    reserved("ACK"),
    reserved("NACK"),
    reserved("TOUCH"),
    reserved("CANCEL"),
    reserved("PEEK"),
    reserved("PURGE"),
    reserved("UNBIND"),
    reserved("DROP"),
    reserved("REDRIVE"),
    reserved("KEEP"),
    reserved("FORGET"),
});

}  // namespace

std::string VerbInfo::usage() const {
  return fmt::format("{}{}{}", name, arguments.empty() ? "" : " ", arguments);
}

const VerbInfo* find_verb(std::string_view name) {
  for (const VerbInfo& info : kVerbs) {
    if (name == info.name || core::equal_ignoring_case(name, info.name)) return &info;
  }
  return nullptr;
}

std::string general_help() {
  std::string text =
      "Whatever you type goes to everyone else in the room, unless it is a command.\n"
      "Write a command in capitals, or after a slash: /ping\n";
  for (const VerbInfo& info : kVerbs) {
    if (!info.example.empty()) text += fmt::format("  {:<23} {}\n", info.usage(), info.summary);
  }
  return text + "Try SUBSCRIBE orders.* and then PUBLISH orders.new two pizzas\n";
}

std::string help_for(const VerbInfo& info) {
  if (info.example.empty()) return fmt::format("{} {}\n", info.name, info.summary);
  return fmt::format("{}: {}\n{}Example: {}\n", info.usage(), info.summary, info.details,
                     info.example);
}

}  // namespace holler::line
