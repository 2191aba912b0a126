#pragma once

#include <string_view>

#include "broker/protocols/line/reply_writer.h"
#include "broker/session/admin.h"

// STATS, TOPICS and HELP, which change nothing.
namespace holler::line {

core::Refusal write_statistics(session::Admin& admin, ReplyWriter& replies);
core::Refusal write_topics(std::string_view filter, session::Admin& admin, ReplyWriter& replies);
core::Refusal write_help(std::string_view verb, ReplyWriter& replies);

}  // namespace holler::line
