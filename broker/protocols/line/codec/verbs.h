#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace holler::line {

enum class Verb : std::uint8_t {
  kChat,  // A line that is no command.
  kSubscribe,
  kUnsubscribe,
  kPublish,
  kRequest,
  kSay,
  kMode,
  kPing,
  kClient,
  kTopics,
  kStats,
  kHelp,
  kQuit,
  kAuth,
  kNamespace,
  kQueue,
  kQueues,
  kConsume,
  kCancel,
  kAck,
  kNack,
  kTouch,
  kPeek,
  kPurge,
  kUnbind,
  kDrop,
  kRedrive,
  kSet,
  kPause,
  kResume,
  kJobs,
  kJob,
  kRetry,
  kDelete,
  kKeep,
  kForget,
  kNick,
  kJoin,
  kLeave,
  kWho,
  kRooms,
  kMe,
  kMsg,
  kPresence,
};

// What follows the verb.
enum class Shape : std::uint8_t {
  kNothing,
  kWord,
  kOptionalWord,
  kTwoWords,
  kWordAndOptional,
  kWords,
  kOptionalWords,
  kPayload,
  kTopicAndPayload,
};

struct VerbInfo {
  std::string_view name;
  Verb verb;
  Shape shape;
  std::string_view arguments;
  std::string_view attributes;  // Joined by blanks. One that ends in = takes a value.
  std::string_view summary;
  std::string_view details;  // For HELP VERB: lines that end in LF.
  std::string_view example;
  bool needs_slash = false;  // Without one, a line that starts with this word is chat.

  std::string usage() const;
};

// Ignores case. Null if there is no such verb.
const VerbInfo* find_verb(std::string_view name);

// Lines that end in LF.
std::string general_help();
std::string help_for(const VerbInfo& info);

}  // namespace holler::line
