#include <fmt/ranges.h>

#include <string>
#include <utility>

#include "broker/engine/api/work_queue.h"
#include "broker/protocols/line/commands.h"

namespace holler::line {
namespace {

using core::Refusal;
using engine::Answer;

std::string describe_settings(const engine::QueueSummary& queue) {
  const engine::QueueSpec& spec = *queue.spec;
  const bool has_deadline = spec.retry.deadline != core::Duration(0);
  std::string text =
      fmt::format("backoff={} deadline={}", core::format_duration(spec.retry.backoff),
                  has_deadline ? core::format_duration(spec.retry.deadline) : "none");
  if (spec.retry.max_attempts != 0) text += fmt::format(" attempts={}", spec.retry.max_attempts);
  if (spec.overflow.max_jobs > 0U) text += fmt::format(" max={}", *spec.overflow.max_jobs);
  if (spec.expiry.ttl > core::Duration(0)) {
    text += " ttl=" + core::format_duration(*spec.expiry.ttl);
  }
  if (spec.lifetime() == engine::Lifetime::kMemory) text += " memory";
  if (spec.lifetime() == engine::Lifetime::kTemporary) text += " temporary";
  if (queue.is_paused) text += " paused";
  return text;
}

// A refusal by storage is written when it comes, so this returns none.
Refusal submit(ReplyWriter& replies, engine::Command command, session::AnswerCallback on_success) {
  replies.context().storage().submit(std::move(command),
                                     replies.await_storage(std::move(on_success)));
  return std::nullopt;
}

Refusal peek(const Command& command, ReplyWriter& replies) {
  const std::string name(command.argument);
  const auto count = core::parse_number(command.second_argument);
  if (!count && !command.second_argument.empty()) {
    return syntax_error(*find_verb("PEEK"), "the count is a whole number");
  }
  return submit(replies, engine::Peek{name, count}, [&replies, name](const Answer& done) {
    for (const store::Job& job : done.results->jobs) {
      replies.write_line("+INFO {}", encode_job({0, job.attempts, name}, job.message.topic,
                                                job.message.view(), replies.charset()));
    }
    replies.write_line("+OK {} shown", done.results->jobs.size());
  });
}

// The attributes that /JOBS adds to those of PEEK. One that does not apply is left out.
std::string describe_job(const engine::JobInfo& job) {
  std::string text = fmt::format(";job={};state={};age={}", job.id, engine::name_of(job.status),
                                 core::format_duration(job.age));
  const auto add_if = [&](bool applies, std::string_view name, std::string_view value) {
    if (applies) append_attribute(name, value, text);
  };
  add_if(job.due_in.count() > 0, "due", core::format_duration(job.due_in));
  add_if(job.priority > 0, "priority", std::to_string(job.priority));
  add_if(!job.key.empty(), "key", job.key);
  add_if(job.behind != 0, "behind", std::to_string(job.behind));
  add_if(!job.holder.empty(), "holder", job.holder);
  add_if(!job.dead_reason.empty(), "dead-reason", job.dead_reason);
  add_if(!job.last_error.empty(), "error", job.last_error);
  add_if(job.payload_size > job.message.payload.size(), "size", std::to_string(job.payload_size));
  return text;
}

Refusal list_jobs(engine::ListJobs command, ReplyWriter& replies) {
  return submit(replies, std::move(command), [&replies](const Answer& done) {
    const engine::JobPage& page = done.results->page;
    for (const engine::JobInfo& job : page.jobs) {
      replies.write_line(
          "+INFO {}", encode_job({0, job.attempts, job.queue, describe_job(job)}, job.message.topic,
                                 job.message.view(), replies.charset()));
    }
    replies.write_line("+OK {} shown{}", page.jobs.size(),
                       page.next.empty() ? "" : "; for more, add ;page=" + page.next);
  });
}

Refusal settle(const Command& command, ReplyWriter& replies) {
  using enum engine::Settle::Action;
  const Attributes given = command.attributes.value_or(Attributes());
  if (given.dead && given.delay) return syntax_error(*find_verb("NACK"), "choose dead or delay");

  std::pair outcome(kAck, "+OK done");
  if (command.verb == Verb::kTouch) outcome = {kTouch, "+OK deadline restarted"};
  if (command.verb == Verb::kNack) {
    outcome = {given.dead ? kDeadLetter : kRetry, "+OK given back"};
  }
  // No job has the id 0, so the engine refuses a malformed id like an unknown one.
  const std::uint64_t job = core::parse_number(command.argument).value_or(0);
  replies.write_when_answered(
      replies.context().storage().settle(job, outcome.first, given.delay, given.error.value_or("")),
      replies.is_quiet() ? "" : outcome.second);
  return std::nullopt;
}

void write_queues(const engine::Results& results, ReplyWriter& replies) {
  for (const engine::QueueSummary& queue : results.queues) {
    replies.write_line("+INFO {} waiting={} delayed={} held={} consumers={} {}{}{}", queue.name,
                       queue.counts.waiting, queue.counts.delayed, queue.counts.held,
                       queue.consumers, describe_settings(queue),
                       queue.patterns.empty() ? "" : " takes ", fmt::join(queue.patterns, " "));
  }
  replies.write_line("+OK {} listed", results.queues.size());
}

}  // namespace

Refusal run_queue_command(const Command& command, ReplyWriter& replies) {
  const std::string name(command.argument);
  const std::string pattern(command.second_argument);
  const Attributes given = command.attributes.value_or(Attributes());
  // Echoing the arguments is safe, because the engine has validated them by then.
  const auto run = [&replies](engine::Command request, std::string text) {
    return submit(replies, std::move(request), [&replies, text = std::move(text)](const Answer&) {
      replies.write_line("+OK {}", text);
    });
  };
  const auto run_and_count = [&replies](engine::Command request, const char* text) {
    return submit(replies, std::move(request), [&replies, text](const Answer& done) {
      replies.write_line("+OK {} {}", done.count, text);
    });
  };
  // No job has the id 0, so the engine refuses a malformed one.
  const auto job = [&] { return core::parse_number(command.second_argument).value_or(0); };

  switch (command.verb) {
    case Verb::kQueue:
      return run(
          engine::declare_work_queue({name, pattern, given.attempts, given.max, given.backoff,
                                      given.deadline, given.ttl, given.memory, given.temporary}),
          fmt::format("queue {} takes {}", name, pattern));
    case Verb::kUnbind:
      return run(engine::Unbind{name, pattern}, "queue " + name + " no longer takes " + pattern);
    case Verb::kDrop:
      return run(engine::DeleteQueue{name}, "dropped " + name);
    case Verb::kConsume:
      return run(engine::Consume{name, core::kUntagged, given.prefetch}, "consuming " + name);
    case Verb::kCancel:
      return run(engine::Cancel{name}, "no more jobs from " + name);
    case Verb::kKeep:
      return run(engine::Keep{name, given.count, given.age}, "keeping " + name);
    case Verb::kForget:
      return run(engine::Forget{name}, "no longer keeping " + name);
    case Verb::kPurge:
      return run_and_count(engine::Purge{name}, "purged");
    case Verb::kRedrive:
      return run_and_count(engine::Redrive{name}, "moved back");
    case Verb::kQueues:
      return submit(replies, engine::ListQueues(),
                    [&replies](const Answer& done) { write_queues(*done.results, replies); });
    case Verb::kPeek:
      return peek(command, replies);
    case Verb::kSet:
      return run(engine::ChangeQueue{name, given.attempts, given.max, given.backoff, given.deadline,
                                     given.ttl},
                 "changed " + name);
    case Verb::kPause:
      return run(engine::ChangeQueue{.name = name, .paused = true}, "paused " + name);
    case Verb::kResume:
      return run(engine::ChangeQueue{.name = name, .paused = false}, "resumed " + name);
    case Verb::kJobs:
      return list_jobs({name, given.state.value_or(""), given.page.value_or(""), given.count},
                       replies);
    case Verb::kJob:
      return list_jobs({.name = name, .only_job = job()}, replies);
    case Verb::kRetry:
      return run(engine::ManageJob{name, job()}, fmt::format("retried job {}", job()));
    case Verb::kDelete:
      return run(engine::ManageJob{name, job(), engine::ManageJob::Action::kDelete},
                 fmt::format("deleted job {}", job()));
    default:
      return settle(command, replies);
  }
}

}  // namespace holler::line
