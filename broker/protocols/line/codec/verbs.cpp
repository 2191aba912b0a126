#include "broker/protocols/line/codec/verbs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "broker/core/text/text.h"

namespace holler::line {
namespace {

constexpr bool kNeedsSlash = true;

constexpr auto kVerbs = std::to_array<VerbInfo>({
    {"PUBLISH", Verb::kPublish, Shape::kTopicAndPayload, "topic payload",
     "escaped h.= reply= delay= id= key= priority= require-queue outcome",
     "sends a message to a topic's subscribers",
     "A topic is words joined by dots. The payload is the rest of the line.\n"
     "Attributes follow the verb with no blank, and their values are percent-encoded:\n"
     "  ;h.NAME=value  adds a header\n"
     "  ;reply=topic   says where to answer\n"
     "  ;escaped       reads \\n, \\r, \\\\ and \\xHH in the payload as those bytes\n"
     "For queues: ;delay=30s, ;priority=0..9 (higher first), ;key=K (one job of a key at a\n"
     "time, in order) and ;id=X (a repeat within 10 minutes is not stored again).\n"
     "  ;require-queue  refuses it if no queue takes the topic\n"
     "  ;outcome        the reply says how many queues have it, its seq, or that it is a "
     "duplicate\n",
     "PUBLISH;h.table=4 orders.new two pizzas"},
    {"SUBSCRIBE", Verb::kSubscribe, Shape::kWord, "pattern",
     "last= after=", "brings you messages as: MESSAGE topic payload",
     "In a pattern, * stands for one word and # for any number of words.\n"
     "A payload with control bytes comes as MESSAGE;escaped, with \\n, \\r, \\\\ and \\xHH.\n"
     "Where history is kept, ;last=N starts with the last N of each topic, and ;after=SEQ\n"
     "with all that came after that seq.\n",
     "SUBSCRIBE orders.*"},
    {"UNSUBSCRIBE", Verb::kUnsubscribe, Shape::kWord, "pattern", "", "ends a subscription",
     "UNSUBSCRIBE room leaves the chat, and SUBSCRIBE room returns to it.\n",
     "UNSUBSCRIBE orders.*"},
    {"REQUEST", Verb::kRequest, Shape::kTopicAndPayload, "topic payload",
     "escaped h.= timeout=", "publishes, and waits for one REPLY",
     "Subscribers get MESSAGE;reply=R topic payload, and answer with PUBLISH R answer.\n"
     "It takes ;timeout=5s (or 250ms, 2m), ;h.NAME=value and ;escaped.\n"
     "Later commands wait for it. Ctrl-C gives up and quits.\n",
     "REQUEST;timeout=30s quote AAPL"},
    {"TOPICS", Verb::kTopics, Shape::kOptionalWord, "[pattern]", "",
     "lists subscribed patterns and their counts",
     "With a pattern, it lists those that the pattern matches.\n"
     "With a topic, it lists those that would get a message to it.\n",
     "TOPICS orders.#"},
    {"PRESENCE", Verb::kPresence, Shape::kWord, "topic", "", "lists who is subscribed to a topic",
     "To follow their comings and goings, SUBSCRIBE _presence.TOPIC\n", "/PRESENCE orders.new",
     kNeedsSlash},
    {"MODE", Verb::kMode, Shape::kWords, "word...", "", "sets raw, quiet, verbose, names or binary",
     "raw      only LF ends a line, all other bytes are data, and you leave the room\n"
     "quiet    no +OK for PUBLISH, ACK, NACK and TOUCH; errors still come\n"
     "verbose  undoes quiet\n"
     "names    chat comes as MESSAGE;from=NAME room text\n"
     "binary   has telnet send all characters of UTF-8 intact\n",
     "MODE raw quiet"},
    {"PING", Verb::kPing, Shape::kNothing, "", "",
     "answers PONG once all earlier commands are done",
     "A script ends with it, to be sure that the broker has everything.\n", "PING"},
    {"CLIENT", Verb::kClient, Shape::kWord, "name", "", "names this connection in the broker's log",
     "", "CLIENT billing"},
    {"STATS", Verb::kStats, Shape::kOptionalWord, "[cluster]", "", "lists the broker's counters",
     "With cluster, it lists each broker of the cluster on a line, with its state and counters.\n",
     "STATS"},
    {"AUTH", Verb::kAuth, Shape::kWords, "user password", "", "logs in, where the broker has users",
     "A secret or a token goes in place of the password. The connection ends when its token does,\n"
     "unless it has sent AUTH with a new one.\n",
     "AUTH shop s3cret"},
    {"NAMESPACE", Verb::kNamespace, Shape::kOptionalWords, "[name]", "",
     "moves to a namespace, or lists yours",
     "Each has its own room, topics, queues and history. Moving ends your subscriptions and\n"
     "consumers. Before AUTH, it says where to log in.\n",
     "/NAMESPACE billing", kNeedsSlash},
    {"QUEUE", Verb::kQueue, Shape::kTwoWords, "name pattern",
     "attempts= backoff= deadline= max= ttl= memory temporary",
     "stores matching messages as jobs for workers",
     "It creates the queue, or adds a pattern to it. Attributes, with their defaults:\n"
     "  ;attempts=15   then the job moves to the queue NAME.dead\n"
     "  ;backoff=1s    the wait before a retry; it doubles each time, up to 5m\n"
     "  ;deadline=30m  how long a worker may hold a job\n"
     "  ;max=N         publishes are refused while it has N jobs\n"
     "  ;ttl=D         a job this old moves to NAME.dead\n"
     "  ;memory        not on disk\n"
     "  ;temporary     not on disk, and gone with this connection\n",
     "QUEUE;attempts=3 kitchen orders.#"},
    {"CONSUME", Verb::kConsume, Shape::kWord, "name",
     "prefetch=", "brings you jobs as: JOB;id=ID topic payload",
     "Answer each with ACK or NACK. ;prefetch=1 is how many you hold at a time.\n",
     "CONSUME;prefetch=10 kitchen"},
    {"ACK", Verb::kAck, Shape::kWord, "id", "", "says that a job is done", "",
     "ACK 1798675200000001"},
    {"NACK", Verb::kNack, Shape::kWord, "id",
     "delay= dead error=", "gives a job back, to be tried again",
     "It returns after the queue's back-off, or ;delay=D. With ;dead it moves to NAME.dead.\n"
     ";error=TEXT, percent-encoded, says why. /JOBS shows it.\n",
     "NACK;delay=30s 1798675200000001"},
    {"TOUCH", Verb::kTouch, Shape::kWord, "id", "", "restarts a job's deadline", "",
     "TOUCH 1798675200000001"},
    {"CANCEL", Verb::kCancel, Shape::kWord, "name", "", "stops jobs from a queue",
     "You can still settle those that you hold.\n", "CANCEL kitchen"},
    {"QUEUES", Verb::kQueues, Shape::kNothing, "", "", "lists queues and their counts", "",
     "QUEUES"},
    {"PEEK", Verb::kPeek, Shape::kWordAndOptional, "name [count]", "",
     "shows the next jobs without taking them", "It shows 10 unless you give a count.\n",
     "PEEK kitchen.dead 3"},
    {"PURGE", Verb::kPurge, Shape::kWord, "name", "", "deletes the jobs that nobody holds", "",
     "PURGE kitchen"},
    {"REDRIVE", Verb::kRedrive, Shape::kWord, "name", "",
     "moves NAME.dead back, with fresh attempts", "", "REDRIVE kitchen"},
    {"JOBS", Verb::kJobs, Shape::kWord, "name",
     "state= count= page=", "lists jobs: their states, holders and errors",
     ";state=S is held, ready, blocked (behind its key), delayed or dead. ;count=20 is how many.\n"
     "If there are more, the last line gives the ;page= to ask for. Long payloads are cut.\n",
     "/JOBS;state=dead kitchen", kNeedsSlash},
    {"JOB", Verb::kJob, Shape::kTwoWords, "name job", "", "shows one job, with its whole payload",
     "The job is the number that /JOBS shows as job=, and not the id of a delivery.\n",
     "/JOB kitchen 3", kNeedsSlash},
    {"RETRY", Verb::kRetry, Shape::kTwoWords, "name job", "",
     "runs a delayed job now, or a dead one again", "", "/RETRY kitchen 3", kNeedsSlash},
    {"DELETE", Verb::kDelete, Shape::kTwoWords, "name job", "", "deletes one job that nobody holds",
     "", "/DELETE kitchen 3", kNeedsSlash},
    {"SET", Verb::kSet, Shape::kWord, "name",
     "attempts= backoff= deadline= max= ttl=", "changes a queue's settings, and keeps its jobs",
     "The attributes are those of QUEUE. ;max=0 and ;ttl=0s remove those limits.\n",
     "/SET;attempts=10 kitchen", kNeedsSlash},
    {"PAUSE", Verb::kPause, Shape::kWord, "name", "", "stops a queue from handing out jobs",
     "It still takes new ones, and those that are held can be settled.\n", "/PAUSE kitchen",
     kNeedsSlash},
    {"RESUME", Verb::kResume, Shape::kWord, "name", "", "undoes a /PAUSE", "", "/RESUME kitchen",
     kNeedsSlash},
    {"UNBIND", Verb::kUnbind, Shape::kTwoWords, "name pattern", "", "takes a pattern from a queue",
     "", "UNBIND kitchen orders.#"},
    {"DROP", Verb::kDrop, Shape::kWord, "name", "",
     "deletes a queue, its jobs and its dead letters", "", "DROP kitchen"},
    {"KEEP", Verb::kKeep, Shape::kWord, "pattern",
     "count= age=", "keeps history, for SUBSCRIBE;last=N",
     ";count=1000 is how many of each topic, and ;age=D for how long.\n"
     "Kept messages come with ;seq=N. KEEP room lets latecomers read the chat.\n",
     "KEEP;count=1 prices.*"},
    {"FORGET", Verb::kForget, Shape::kWord, "pattern", "", "undoes a KEEP, and deletes its history",
     "", "FORGET prices.*"},
    // The chat comes last, so that a program's commands are found sooner.
    {"nick", Verb::kNick, Shape::kOptionalWord, "name", "",
     "gives you a name, and shows who says what",
     "Where the broker has users, your name is your login, and /nick alone takes it.\n"
     "With a name, only a verb in capitals or after a slash is a command.\n",
     "/nick ann", kNeedsSlash},
    {"who", Verb::kWho, Shape::kOptionalWord, "[room]", "",
     "lists the people in your room, or in another", "Those without a name are not listed.\n",
     "/who", kNeedsSlash},
    {"join", Verb::kJoin, Shape::kWord, "room", "", "moves you to another room",
     "The room dev is the topic room.dev. After KEEP room.dev, joining shows its last lines.\n",
     "/join dev", kNeedsSlash},
    {"leave", Verb::kLeave, Shape::kNothing, "", "",
     "takes you back to the first room, or out of that", "", "/leave", kNeedsSlash},
    {"rooms", Verb::kRooms, Shape::kNothing, "", "", "lists the rooms that have people", "",
     "/rooms", kNeedsSlash},
    {"me", Verb::kMe, Shape::kPayload, "text", "", "says what you do, as: * ann waves", "",
     "/me waves", kNeedsSlash},
    {"msg", Verb::kMsg, Shape::kTopicAndPayload, "name text", "", "says something to one person",
     "", "/msg ann lunch?", kNeedsSlash},
    {"SAY", Verb::kSay, Shape::kPayload, "text", "escaped",
     "chats, even if the text looks like a command", "It takes ;escaped, as PUBLISH does.\n",
     "SAY HELP is on its way"},
    {"HELP", Verb::kHelp, Shape::kOptionalWord, "[verb]", "", "explains a command, with an example",
     "", "HELP PUBLISH"},
    {"QUIT", Verb::kQuit, Shape::kNothing, "", "", "closes the connection, as Ctrl-C and Ctrl-D do",
     "", "QUIT"},
});

// A group of the help has the verbs from its first up to that of another group.
struct HelpGroup {
  Verb first;
  std::string_view title;
};

constexpr auto kHelpGroups =
    std::to_array<HelpGroup>({{Verb::kNick, "Chat"},
                              {Verb::kPublish, "Topics"},
                              {Verb::kQueue, "Queues"},
                              {Verb::kKeep, "History"},
                              {Verb::kMode, "This connection, and the broker"}});

}  // namespace

std::string VerbInfo::usage() const {
  return fmt::format("{}{}{}{}", needs_slash ? "/" : "", name, arguments.empty() ? "" : " ",
                     arguments);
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
      "Write a command in capitals, or after a slash. Start with /nick and your name.\n";
  const auto starts_group = [](const VerbInfo& info) {
    return std::ranges::count(kHelpGroups, info.verb, &HelpGroup::first) > 0;
  };
  for (const auto& [first, title] : kHelpGroups) {
    text += fmt::format("{}:\n", title);
    const auto* start = std::ranges::find(kVerbs, first, &VerbInfo::verb);
    for (const VerbInfo& info :
         std::span(start, std::find_if(start + 1, kVerbs.end(), starts_group))) {
      text += fmt::format("  {:<23} {}\n", info.usage(), info.summary);
    }
  }
  return text + "Try SUBSCRIBE orders.* and then PUBLISH orders.new two pizzas\n";
}

std::string help_for(const VerbInfo& info) {
  return fmt::format("{}: {}\n{}Example: {}\n", info.usage(), info.summary, info.details,
                     info.example);
}

}  // namespace holler::line
