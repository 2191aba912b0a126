#pragma once

#include <fmt/format.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "broker/protocols/line/codec/encoder.h"
#include "broker/protocols/line/reply_queue.h"
#include "broker/session/context.h"

namespace holler::line {

// Writes a session's replies, in the order of its commands and with the client's line ending.
class ReplyWriter {
 public:
  explicit ReplyWriter(session::SessionContext& context) : context_(context) {}

  // The other classes of a session share this reference, to keep an idle connection small.
  session::SessionContext& context() const { return context_; }

  template <class... Arguments>
  void write_line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::memory_buffer line;
    fmt::format_to(fmt::appender(line), format, std::forward<Arguments>(arguments)...);
    line.append(ending());
    write({line.data(), line.size()});
  }
  void write(std::string_view lines);
  void write_error(const core::Error& error) { write(error_line(error)); }
  // A notice answers no command, so it overtakes queued replies.
  void write_notice(std::string_view code, std::string_view subject, std::string_view text);

  // Replies when storage has answered: with its refusal, or else with `on_success`, which is a line
  // without its ending, or empty. With `tells_outcome`, the line ends with that of the publish.
  // Later commands run meanwhile.
  void write_when_answered(session::BatchEntry pending, std::string_view on_success,
                           bool tells_outcome = false);
  // For a command that later ones may depend on: they wait from begin_waiting() to end_waiting().
  void begin_waiting() { is_waiting_ = true; }
  void end_waiting();
  bool is_waiting() const { return is_waiting_; }
  // The same for a storage command. The returned callback writes the refusal, or calls
  // `on_success`.
  session::AnswerCallback await_storage(session::AnswerCallback on_success);
  void discard_queued();

  // In quiet mode, publishes and settlements that succeed get no reply.
  bool is_quiet() const { return is_quiet_; }
  void set_quiet(bool quiet) { is_quiet_ = quiet; }

  std::string_view ending() const { return wants_crlf() ? "\r\n" : "\n"; }
  bool wants_crlf() const { return wants_crlf_; }
  void set_crlf(bool wanted) { wants_crlf_ = wanted; }
  bool is_websocket() const { return context_.transport().connection().framing() != nullptr; }
  Charset charset() const { return is_websocket() ? Charset::kUtf8 : Charset::kBytes; }

 private:
  std::string error_line(const core::Error& error) const;

  session::SessionContext& context_;
  std::unique_ptr<ReplyQueue> queue_;  // Made on first use.
  bool wants_crlf_ = false;
  bool is_quiet_ = false;
  bool is_waiting_ = false;
};

}  // namespace holler::line
