#pragma once

#include "broker/protocols/line/codec/command.h"
#include "broker/protocols/line/reply_writer.h"

// The commands that keep no state in the session.
namespace holler::line {

class TopicCommands;

// STATS, TOPICS, /PRESENCE and HELP, in info_commands.cpp.
core::Refusal write_statistics(std::string_view scope, ReplyWriter& replies);
core::Refusal write_topics(std::string_view filter, ReplyWriter& replies);
void write_subscribers(std::string_view topic, ReplyWriter& replies);
core::Refusal write_help(std::string_view verb, ReplyWriter& replies);
// /nick, /join and the other commands of the chat, in chat_commands.cpp.
core::Refusal run_chat_command(const Command& command, TopicCommands& topics, ReplyWriter& replies);
// All commands for queues and history rules, in queue_commands.cpp.
core::Refusal run_queue_command(const Command& command, ReplyWriter& replies);

}  // namespace holler::line
