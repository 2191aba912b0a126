#include "broker/protocols/line/codec/encoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "broker/core/chat/names.h"
#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/protocols/line/codec/escape.h"
#include "broker/protocols/line/codec/scan.h"

namespace holler::line {
namespace {

// The same code measures a line, with a Sizer, and then writes it, with a Writer.
struct Sizer {
  void text(std::string_view bytes) { size += bytes.size(); }
  void escaped(std::string_view bytes) { size += escaped_size(bytes); }
  void percent_encoded(std::string_view bytes) { size += percent_encoded_size(bytes); }
  std::size_t size = 0;
};

struct Writer {
  void text(std::string_view bytes) { out = std::copy_n(bytes.data(), bytes.size(), out); }
  void escaped(std::string_view bytes) { out = write_escaped(bytes, out); }
  void percent_encoded(std::string_view bytes) { out = write_percent_encoded(bytes, out); }
  char* out;
};

bool has_plain_payload(const core::Message& message, Charset charset) {
  if (charset == Charset::kUtf8) return is_plain_utf8(message.payload);
  return message.known_plain || is_plain(message.payload);
}

void put_escaped(auto& sink, std::string_view payload, Charset charset) {
  charset == Charset::kUtf8 ? sink.text(escape_to_utf8(payload)) : sink.escaped(payload);
}

bool looks_like_reply(std::string_view text) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"+OK", "-ERR", "+INFO", "MESSAGE", "JOB", "PONG", "REPLY", "NOTICE", "SAY"});
  text = core::trim_blanks(text);
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return text.starts_with(word) &&
           (text.size() == word.size() || !core::is_letter(text[word.size()]));
  });
}

void put_chat(auto& sink, const core::Message& message, Charset charset) {
  if (!has_plain_payload(message, charset)) {
    sink.text("SAY;escaped ");
    put_escaped(sink, message.payload, charset);
    return;
  }
  if (looks_like_reply(message.payload)) sink.text("SAY ");
  sink.text(message.payload);
}

// `topic` comes with the blanks around it.
void put_message(auto& sink, std::string_view verb, std::string_view topic,
                 const core::Message& message, Charset charset) {
  const bool plain = has_plain_payload(message, charset);
  sink.text(verb);
  if (message.seq != 0) sink.text(";seq=" + std::to_string(message.seq));
  if (!plain) sink.text(";escaped");
  if (!message.speaker.empty() && !message.speaker.starts_with(core::kLabelPrefix)) {
    sink.text(";from=");
    sink.percent_encoded(message.speaker);
  }
  if (!message.reply.empty()) {
    sink.text(";reply=");
    sink.percent_encoded(message.reply);
  }
  for (std::string_view headers = message.headers; !headers.empty();) {
    const core::Header header = core::take_header(headers);
    sink.text(";h.");
    sink.percent_encoded(header.name);
    sink.text("=");
    sink.percent_encoded(header.value);
  }
  sink.text(topic);
  plain ? sink.text(message.payload) : put_escaped(sink, message.payload, charset);
}

std::string encode_one(std::string_view verb, std::string_view topic, const core::Message& message,
                       Charset charset) {
  Sizer sizer;
  put_message(sizer, verb, topic, message, charset);
  std::string line;
  line.reserve(sizer.size + 2);  // Its ending follows.
  line.resize(sizer.size);
  Writer writer{line.data()};
  put_message(writer, verb, topic, message, charset);
  return line;
}

template <bool kCrlf, Charset kCharset = Charset::kBytes>
core::Block encode(const core::Batch& batch, core::BlockPool& pool) {
  constexpr std::string_view kVerb = "MESSAGE";
  constexpr std::string_view kEnding = kCrlf ? "\r\n" : "\n";
  std::array<char, kVerb.size() + core::kMaxTopicSize + 2> buffer;  // NOLINT(*-member-init)
  Writer head_writer{buffer.data()};
  head_writer.text(kVerb);
  head_writer.text(" ");
  head_writer.text(batch.topic);
  head_writer.text(" ");
  const std::string_view head(buffer.data(), head_writer.out);
  const bool is_chat = batch.topic == core::kRoom;
  // All messages of a batch have the same speaker, and all or none have a seq.
  const bool may_be_simple = kCharset == Charset::kBytes && !is_chat &&
                             batch.messages.front().speaker.empty() &&
                             batch.messages.front().seq == 0;

  const auto put_all = [&](auto sink) {
    for (const core::Message& message : batch.messages) {
      if (may_be_simple && message.known_plain && message.headers.empty() &&
          message.reply.empty()) {
        sink.text(head);
        sink.text(message.payload);
      } else if (is_chat) {
        put_chat(sink, message, kCharset);
      } else {
        put_message(sink, kVerb, head.substr(kVerb.size()), message, kCharset);
      }
      sink.text(kEnding);
    }
    return sink;
  };
  const std::size_t size = put_all(Sizer{}).size;
  core::Block block = pool.take(size);
  put_all(Writer{block.append(size)});
  return block;
}

template <bool kCrlf>
core::Block encode_with_names(const core::Batch& batch, core::BlockPool& pool) {
  std::string lines;
  for (const core::Message& message : batch.messages) {
    std::string verb = "MESSAGE";
    if (message.speaker.starts_with(core::kLabelPrefix))
      append_attribute("from", message.speaker, verb);
    if (batch.stored_at != core::Time())
      verb += fmt::format(";at={}", batch.stored_at.time_since_epoch().count());
    lines += encode_one(verb, fmt::format(" {} ", batch.topic), message, Charset::kUtf8);
    lines += kCrlf ? "\r\n" : "\n";
  }
  return pool.copy(lines);
}

}  // namespace

core::Encoder names_encoder(bool crlf) {
  return crlf ? encode_with_names<true> : encode_with_names<false>;
}

core::Block encode_with_lf(const core::Batch& batch, core::BlockPool& pool) {
  return encode<false>(batch, pool);
}

core::Block encode_with_crlf(const core::Batch& batch, core::BlockPool& pool) {
  return encode<true>(batch, pool);
}

core::Block encode_as_utf8(const core::Batch& batch, core::BlockPool& pool) {
  return encode<false, Charset::kUtf8>(batch, pool);
}

std::string encode_reply(const core::Message& reply, Charset charset) {
  return encode_one("REPLY", " ", reply, charset);
}

void append_attribute(std::string_view name, std::string_view value, std::string& out) {
  out.append(";").append(name).append("=");
  const std::size_t start = out.size();
  out.resize(start + percent_encoded_size(value));
  write_percent_encoded(value, &out[start]);
}

std::string encode_job(const JobLabel& label, std::string_view topic, const core::Message& message,
                       Charset charset) {
  std::string verb = label.id == 0 ? fmt::format("JOB;attempt={}", label.attempt)
                                   : fmt::format("JOB;id={};attempt={}", label.id, label.attempt);
  append_attribute("queue", label.queue, verb);
  verb += label.details;
  return encode_one(verb, fmt::format(" {} ", topic), message, charset);
}

std::string encode_outcome(const engine::PublishOutcome& outcome) {
  if (outcome.is_duplicate) return " duplicate";
  return fmt::format(" queues={}{}", outcome.queues,
                     outcome.seq == 0 ? "" : fmt::format(" seq={}", outcome.seq));
}

}  // namespace holler::line
