#include <fmt/format.h>
#include <fmt/ranges.h>

#include "broker/net/loop.h"
#include "broker/protocols/line/encoder.h"
#include "broker/protocols/line/session.h"

namespace holler::line {
namespace {

using core::Refusal;
using engine::Answer;

Attributes settings_of(const Command& command) { return command.settings.value_or(Attributes()); }

std::string describe(const store::Policy& policy, engine::Lifetime lifetime) {
  const bool is_plain = policy.deadline == core::Duration(0);
  std::string text = fmt::format("backoff={} deadline={}", core::format_duration(policy.backoff),
                                 is_plain ? "none" : core::format_duration(policy.deadline));
  if (policy.attempts != 0) text += fmt::format(" attempts={}", policy.attempts);
  if (policy.max != 0) text += fmt::format(" max={}", policy.max);
  if (policy.ttl != core::Duration(0)) text += " ttl=" + core::format_duration(policy.ttl);
  if (lifetime == engine::Lifetime::kMemory) text += " memory";
  if (lifetime == engine::Lifetime::kTemporary) text += " temporary";
  return text;
}

}  // namespace

Refusal Session::run_in_storage(const Command& command) {
  const std::string name(command.argument);
  const std::string pattern(command.second_argument);
  const Attributes settings = settings_of(command);
  // The engine has checked the arguments by the time that they are repeated.
  const auto say = [this](std::string text) {
    return [this, text = std::move(text)](const Answer&) { write_line("+OK {}", text); };
  };

  switch (command.verb) {
    case Verb::kQueue:
      await(engine::Declare{name, pattern, settings.attempts, settings.max, settings.backoff,
                            settings.deadline, settings.ttl, settings.memory, settings.temporary},
            say(fmt::format("queue {} takes {}", name, pattern)));
      break;
    case Verb::kUnbind:
      await(engine::Unbind{name, pattern},
            say(fmt::format("queue {} no longer takes {}", name, pattern)));
      break;
    case Verb::kDrop:
      await(engine::Drop{name}, say("dropped " + name));
      break;
    case Verb::kConsume:
      await(engine::Consume{name, core::kUntagged, settings.prefetch}, say("consuming " + name));
      break;
    case Verb::kCancel:
      await(engine::Cancel{name}, say("no more jobs from " + name));
      break;
    case Verb::kKeep:
      await(engine::Keep{name, settings.count, settings.age}, say("keeping " + name));
      break;
    case Verb::kForget:
      await(engine::Forget{name}, say("no longer keeping " + name));
      break;
    case Verb::kPurge:
      await(engine::Purge{name},
            [this](const Answer& done) { write_line("+OK {} purged", done.count); });
      break;
    case Verb::kRedrive:
      await(engine::Redrive{name},
            [this](const Answer& done) { write_line("+OK {} moved back", done.count); });
      break;
    case Verb::kQueues:
      await(engine::ListQueues(), [this](const Answer& done) { show_queues(*done.results); });
      break;
    case Verb::kPeek: {
      const auto count = core::parse_number(command.second_argument);
      if (!count && !command.second_argument.empty()) {
        return syntax_error(*find_verb("PEEK"), "the count is a whole number");
      }
      await(engine::Peek{name, count}, [this, name](const Answer& done) {
        for (const store::Job& job : done.results->jobs) {
          write_line("+INFO {}", encode_job({0, job.attempts, name}, job.content.topic,
                                            job.content.message(), charset()));
        }
        write_line("+OK {} shown", done.results->jobs.size());
      });
      break;
    }
    default:
      return settle(command);
  }
  return std::nullopt;
}

Refusal Session::settle(const Command& command) {
  using Verdict = engine::Settle::Verdict;
  const Attributes settings = settings_of(command);
  if (settings.dead && settings.delay)
    return syntax_error(*find_verb("NACK"), "choose dead or delay");

  std::pair outcome(Verdict::kAck, "+OK done");
  if (command.verb == Verb::kTouch) outcome = {Verdict::kTouch, "+OK deadline restarted"};
  if (command.verb == Verb::kNack)
    outcome = {settings.dead ? Verdict::kDead : Verdict::kNack, "+OK given back"};
  // No job has the id 0.
  const engine::Settle order{core::parse_number(command.argument).value_or(0), outcome.first,
                             settings.delay};
  owe_reply(context_.storage().submit(order), quiet_ ? "" : outcome.second);
  return std::nullopt;
}

Refusal Session::replay(const Command& command) {
  const Attributes& settings = *command.settings;
  if (settings.last && settings.after)
    return syntax_error(*find_verb("SUBSCRIBE"), "choose last or after");
  const std::string pattern(command.argument);
  context_.storage().subscribe_from({settings.after, settings.last.value_or(0)}, pattern,
                                    core::kUntagged, awaiting([this, pattern](const Answer&) {
                                      in_room_ |= pattern == core::kRoom;
                                      write_line("+OK subscribed to {}", pattern);
                                    }));
  return std::nullopt;
}

void Session::show_queues(const engine::Results& results) {
  for (const engine::QueueSummary& queue : results.queues) {
    write_line("+INFO {} waiting={} delayed={} held={} consumers={} {}{}{}", queue.name,
               queue.counts.waiting, queue.counts.delayed, queue.counts.held, queue.consumers,
               describe(queue.policy, queue.lifetime), queue.patterns.empty() ? "" : " takes ",
               fmt::join(queue.patterns, " "));
  }
  write_line("+OK {} listed", results.queues.size());
}

void Session::await(engine::Order order, session::AnswerCallback on_success) {
  context_.storage().submit(std::move(order), awaiting(std::move(on_success)));
}

session::AnswerCallback Session::awaiting(session::AnswerCallback on_success) {
  awaiting_storage_ = true;
  return [this, on_success = std::move(on_success)](const Answer& answer) {
    awaiting_storage_ = false;
    answer.refusal ? write_error(*answer.refusal) : on_success(answer);
  };
}

void Session::reply(std::string_view lines) {
  if (owed_.empty()) {
    context_.transport().send(lines);
    return;
  }
  owed_.back().later_replies.push(lines, context_.transport().loop().blocks());
  context_.flow().spend(8 * lines.size());
  context_.flow().set_withheld_output(context_.flow().withheld_output() + lines.size());
}

void Session::owe_reply(session::CommandId ticket, std::string on_success) {
  if (!context_.transport().is_open()) return;
  if (!on_success.empty()) on_success.append(ending());
  OwedReply& owed = owed_.emplace_back(OwedReply{std::move(on_success)});
  context_.storage().when_answered(ticket, [this, &owed](const Answer& answer) {
    if (answer.refusal) owed.line = error_line(*answer.refusal);
    owed.is_answered = true;
    send_answered_replies();
  });
}

void Session::send_answered_replies() {
  for (; !owed_.empty() && owed_.front().is_answered; owed_.pop_front()) {
    OwedReply& owed = owed_.front();
    context_.transport().output().send(owed.line);
    context_.flow().set_withheld_output(context_.flow().withheld_output() -
                                        owed.later_replies.size());
    while (!owed.later_replies.empty()) context_.transport().output().send_from(owed.later_replies);
  }
}

// Replies are still owed only when the client is cut off, and its farewell cannot wait for them.
void Session::on_closing(bool /*discard_backlog*/) {
  owed_.clear();
  context_.flow().set_withheld_output(0);
}

std::size_t Session::on_job(const engine::JobDelivery& job) {
  const std::string line = encode_job({job.delivery, job.attempt, job.queue}, job.content.topic,
                                      job.content.message(), charset())
                               .append(ending());
  context_.transport().output().send(line);
  return line.size();
}

void Session::on_consumer_ended(const engine::ConsumerEnded& consumer) {
  context_.transport().send(
      consumer.denied
          ? fmt::format("NOTICE denied {} is no longer allowed, so no more jobs come from it{}",
                        consumer.queue, ending())
          : fmt::format("NOTICE no-queue {} has been dropped, or its storage has failed{}",
                        consumer.queue, ending()));
}

void Session::on_gap(const session::Gap& gap) {
  if (gap.cause == session::GapCause::kTrimmed) {
    context_.transport().send(
        fmt::format("NOTICE gap {} has lost messages that were trimmed before you read them{}",
                    gap.pattern, ending()));
  } else if (gap.pattern != core::kRoom) {  // The room has nothing but what people say.
    context_.transport().send(fmt::format(
        "NOTICE gap {} may have missed messages from other brokers{}", gap.pattern, ending()));
  }
}

}  // namespace holler::line
