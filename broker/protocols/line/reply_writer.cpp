#include "broker/protocols/line/reply_writer.h"

namespace holler::line {

void ReplyWriter::write(std::string_view lines) {
  if (!queue_ || queue_->empty()) {
    context_.transport().send(lines);
    return;
  }
  queue_->add_reply(lines, context_.transport().loop().blocks());
  session::FlowControl& flow = context_.flow();
  flow.spend(8 * lines.size());
  flow.set_withheld_output(flow.withheld_output() + lines.size());
}

void ReplyWriter::write_notice(std::string_view code, std::string_view subject,
                               std::string_view text) {
  context_.transport().send(fmt::format("NOTICE {} {} {}{}", code, subject, text, ending()));
}

void ReplyWriter::write_when_answered(session::BatchEntry pending, std::string_view on_success,
                                      bool tells_outcome) {
  if (!context_.transport().is_open()) return;
  if (!queue_) queue_ = std::make_unique<ReplyQueue>();
  // The ending may change from one command to the next.
  fmt::memory_buffer line;
  line.append(on_success);
  if (!on_success.empty()) line.append(ending());
  ReplyQueue::Entry* entry = queue_->add_entry(pending, {line.data(), line.size()}, tells_outcome);
  if (entry == nullptr) return;
  context_.storage().when_answered(pending.command, [this, entry](const engine::Answer& answer) {
    const std::string success = std::exchange(entry->lines, {});
    for (std::uint32_t index = entry->first; index < entry->first + entry->count; ++index) {
      const core::Refusal& refusal = answer.refusal_of(index);
      refusal ? entry->lines.append(error_line(*refusal)) : entry->lines.append(success);
      if (!refusal && entry->tells_outcome) {
        entry->lines.insert(entry->lines.find_last_not_of("\r\n") + 1,
                            encode_outcome(answer.outcome_of(index)));
      }
    }
    entry->is_answered = true;
    const std::size_t released = queue_->send_ready(context_.transport().output());
    context_.flow().set_withheld_output(context_.flow().withheld_output() - released);
  });
}

void ReplyWriter::end_waiting() {
  is_waiting_ = false;
  context_.flow().resume_later();
}

session::AnswerCallback ReplyWriter::await_storage(session::AnswerCallback on_success) {
  is_waiting_ = true;
  return [this, on_success = std::move(on_success)](const engine::Answer& answer) {
    is_waiting_ = false;
    answer.refusal ? write_error(*answer.refusal) : on_success(answer);
  };
}

void ReplyWriter::discard_queued() {
  queue_.reset();
  context_.flow().set_withheld_output(0);
}

std::string ReplyWriter::error_line(const core::Error& error) const {
  return fmt::format("-ERR {} {}{}", core::name(error.code), error.text, ending());
}

}  // namespace holler::line
