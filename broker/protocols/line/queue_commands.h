#pragma once

#include <cstddef>

#include "broker/protocols/line/codec/command.h"
#include "broker/protocols/line/reply_writer.h"

// The commands for queues and history rules, and what a consumer receives.
namespace holler::line {

core::Refusal run_queue_command(const Command& command, ReplyWriter& replies);
// Returns the size of the line.
std::size_t write_job(const engine::JobDelivery& job, ReplyWriter& replies);
void write_consumer_ended(const engine::ConsumerEnded& ended, ReplyWriter& replies);

}  // namespace holler::line
