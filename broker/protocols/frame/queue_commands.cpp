#include "broker/protocols/frame/queue_commands.h"

#include <array>
#include <utility>

#include "broker/engine/api/work_queue.h"
#include "broker/protocols/frame/codec/convert.h"

namespace holler::frame {
namespace {

using core::Error;
using core::ErrorCode;
using Action = engine::Settle::Action;

// Indexed by v1::Settle::Verdict.
constexpr std::array kActions = {Action::kAck, Action::kRetry, Action::kDeadLetter, Action::kTouch,
                                 Action::kReturn};
constexpr bool kChangesRoutes = true;

engine::DeclareQueue to_command(const v1::DeclareQueue& frame) {
  const v1::QueueSettings& settings = frame.settings();
  return engine::declare_work_queue(
      {frame.name(), frame.pattern(), number_if(settings.has_attempts(), settings.attempts()),
       number_if(settings.has_max(), settings.max()),
       duration_if(settings.has_backoff_ms(), settings.backoff_ms()),
       duration_if(settings.has_deadline_ms(), settings.deadline_ms()),
       duration_if(settings.has_ttl_ms(), settings.ttl_ms()), settings.memory(),
       settings.temporary()});
}

engine::Keep to_command(const v1::KeepRule& rule) {
  return {rule.pattern(), number_if(rule.has_count(), rule.count()),
          duration_if(rule.has_age_ms(), rule.age_ms())};
}

}  // namespace

bool QueueCommands::run(const v1::ClientFrame& frame) {
  if (frame.has_declare_queue()) {
    submit(frame.declare_queue().id(), to_command(frame.declare_queue()), kChangesRoutes);
  } else if (frame.has_manage_queue()) {
    manage(frame.manage_queue());
  } else if (frame.has_list_queues()) {
    submit(frame.list_queues().id(), engine::ListQueues());
  } else if (frame.has_keep()) {
    submit(frame.keep().id(), to_command(frame.keep().rule()), kChangesRoutes);
  } else if (frame.has_forget()) {
    submit(frame.forget().id(), engine::Forget{frame.forget().pattern()}, kChangesRoutes);
  } else if (frame.has_read_backup()) {
    submit(frame.read_backup().id(), engine::ReadBackup{frame.read_backup().start()});
  } else {
    return false;
  }
  return true;
}

void QueueCommands::manage(const v1::ManageQueue& frame) {
  switch (frame.action()) {
    case v1::ManageQueue::PEEK:
      submit(frame.id(), engine::Peek{frame.name(), number_if(frame.count() != 0, frame.count())});
      break;
    case v1::ManageQueue::PURGE:
      submit(frame.id(), engine::Purge{frame.name()});
      break;
    case v1::ManageQueue::REDRIVE:
      submit(frame.id(), engine::Redrive{frame.name()});
      break;
    case v1::ManageQueue::UNBIND:
      submit(frame.id(), engine::Unbind{frame.name(), frame.pattern()}, kChangesRoutes);
      break;
    case v1::ManageQueue::DROP:
      submit(frame.id(), engine::DeleteQueue{frame.name()}, kChangesRoutes);
      break;
    default:
      writer_.write_result(frame.id(),
                           Error{ErrorCode::kSyntax, "this broker does not know that action"});
  }
}

bool QueueCommands::settle(const v1::Settle& frame, int& next_job) {
  const auto action = static_cast<std::size_t>(frame.verdict());
  const auto delay = duration_if(frame.has_delay_ms(), frame.delay_ms());
  for (; next_job < frame.jobs_size() && context_.flow().may_continue(); ++next_job) {
    if (action < kActions.size()) {
      results_.add(
          {.stored = context_.storage().settle(frame.jobs(next_job), kActions[action], delay)});
    } else {
      results_.add({Error{ErrorCode::kSyntax, "this broker does not know that verdict"}});
    }
  }
  return next_job == frame.jobs_size();
}

void QueueCommands::submit(std::uint64_t id, engine::Command command, bool changes_routes) {
  if (changes_routes) ++route_changes_;
  context_.storage().submit(std::move(command), [=, this](const engine::Answer& answer) {
    if (changes_routes) --route_changes_;
    // The engine counts a queue's jobs when it is declared or dropped, but the Result does not.
    changes_routes ? writer_.write_result(id, answer.refusal) : writer_.write_result(id, answer);
  });
}

}  // namespace holler::frame
