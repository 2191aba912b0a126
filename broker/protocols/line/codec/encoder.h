#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/buffer/block.h"
#include "broker/core/message/delivery.h"
#include "broker/engine/api/events.h"

namespace holler::line {

// With kUtf8, a payload that is not UTF-8 is escaped too.
enum class Charset : std::uint8_t { kBytes, kUtf8 };

// A batch as MESSAGE lines, or as bare lines if it is for the room.
core::Block encode_with_lf(const core::Batch& batch, core::BlockPool& pool);
core::Block encode_with_crlf(const core::Batch& batch, core::BlockPool& pool);
core::Block encode_as_utf8(const core::Batch& batch, core::BlockPool& pool);  // With LF.

// For MODE names: MESSAGE lines even for the room, with every speaker, and the times of history.
core::Encoder names_encoder(bool crlf);

struct JobLabel {
  std::uint64_t id = 0;  // 0 for a job that PEEK shows.
  std::uint32_t attempt = 0;
  std::string_view queue;
  std::string_view details{};  // More attributes, from append_attribute().
};

// Appends ;name=value, with the value percent-encoded.
void append_attribute(std::string_view name, std::string_view value, std::string& out);

// One line each, without its ending.
std::string encode_job(const JobLabel& label, std::string_view topic, const core::Message& message,
                       Charset charset = Charset::kBytes);
std::string encode_reply(const core::Message& reply, Charset charset = Charset::kBytes);

// What follows the topic in the reply to a PUBLISH;outcome.
std::string encode_outcome(const engine::PublishOutcome& outcome);

}  // namespace holler::line
