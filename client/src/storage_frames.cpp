#include "client/src/storage_frames.h"

#include "client/src/deadline.h"
#include "client/src/receive/batch.h"
#include "client/src/validation.h"

namespace holler::detail {
namespace {

void write_settings(const QueueSettings& settings, v1::QueueSettings& out) {
  if (settings.attempts) out.set_attempts(*settings.attempts);
  if (settings.backoff) out.set_backoff_ms(wire_milliseconds(*settings.backoff));
  if (settings.deadline) out.set_deadline_ms(wire_milliseconds(*settings.deadline));
  if (settings.max) out.set_max(*settings.max);
  if (settings.ttl) out.set_ttl_ms(wire_milliseconds(*settings.ttl));
  out.set_memory(settings.memory);
  out.set_temporary(settings.temporary);
}

QueueSettings settings_of(const v1::QueueSettings& from) {
  QueueSettings settings{.memory = from.memory(), .temporary = from.temporary()};
  if (from.has_attempts()) settings.attempts = from.attempts();
  if (from.has_backoff_ms()) settings.backoff = Duration(from.backoff_ms());
  if (from.has_deadline_ms()) settings.deadline = Duration(from.deadline_ms());
  if (from.has_max()) settings.max = from.max();
  if (from.has_ttl_ms()) settings.ttl = Duration(from.ttl_ms());
  return settings;
}

}  // namespace

v1::ClientFrame declare_queue_frame(std::string_view queue, std::string_view pattern,
                                    const QueueSettings& settings) {
  v1::ClientFrame frame;
  v1::DeclareQueue& declare = *frame.mutable_declare_queue();
  declare.set_name(checked_name(queue));
  declare.set_pattern(checked_name(pattern));
  write_settings(settings, *declare.mutable_settings());
  return frame;
}

v1::ClientFrame change_queue_frame(std::string_view queue, const QueueSettings& settings) {
  v1::ClientFrame frame;
  frame.mutable_change_queue()->set_name(checked_name(queue));
  write_settings(settings, *frame.mutable_change_queue()->mutable_settings());
  return frame;
}

v1::ClientFrame pause_queue_frame(std::string_view queue, bool is_paused) {
  v1::ClientFrame frame = change_queue_frame(queue, {});
  frame.mutable_change_queue()->set_paused(is_paused);
  return frame;
}

v1::ClientFrame manage_queue_frame(v1::ManageQueue::Action action, std::string_view queue,
                                   std::uint64_t job) {
  v1::ClientFrame frame;
  v1::ManageQueue& manage = *frame.mutable_manage_queue();
  manage.set_action(action);
  manage.set_name(checked_name(queue));
  manage.set_job(job);
  return frame;
}

v1::ClientFrame list_jobs_frame(std::string_view queue, const JobQuery& query) {
  v1::ClientFrame frame;
  v1::ListJobs& list = *frame.mutable_list_jobs();
  list.set_name(checked_name(queue));
  // The broker says what is wrong with these, but they must be text to get there.
  list.set_state(printable(query.state.substr(0, 100)));
  list.set_after(printable(query.page.substr(0, 100)));
  list.set_count(query.count);
  return frame;
}

v1::ClientFrame keep_frame(std::string_view pattern, const KeepSettings& settings) {
  v1::ClientFrame frame;
  v1::KeepRule& rule = *frame.mutable_keep()->mutable_rule();
  rule.set_pattern(checked_name(pattern));
  if (settings.count) rule.set_count(*settings.count);
  if (settings.age) rule.set_age_ms(wire_milliseconds(*settings.age));
  return frame;
}

Storage storage_of(const v1::Result& result) {
  Storage storage{.omitted = result.omitted()};
  for (const v1::QueueInfo& queue : result.queues()) {
    storage.queues.push_back({.name = queue.name(),
                              .patterns = {queue.patterns().begin(), queue.patterns().end()},
                              .settings = settings_of(queue.settings()),
                              .waiting = queue.waiting(),
                              .delayed = queue.delayed(),
                              .held = queue.held(),
                              .consumers = queue.consumers(),
                              .paused = queue.paused()});
  }
  for (const v1::KeepRule& rule : result.kept()) {
    KeepSettings settings{.count = rule.count()};
    if (rule.has_age_ms()) settings.age = Duration(rule.age_ms());
    storage.kept.push_back({rule.pattern(), settings});
  }
  return storage;
}

JobPage job_page_of(v1::JobPage& page) {
  JobPage result{.next = page.next(),
                 .waiting = page.waiting(),
                 .delayed = page.delayed(),
                 .held = page.held()};
  for (v1::JobInfo& row : *page.mutable_jobs()) {
    result.jobs.push_back({.message = BatchCursor(*row.mutable_job(), 0).message(),
                           .payload_size = row.payload_size(),
                           .id = row.job().lasting_id(),
                           .queue = row.queue(),
                           .state = row.state(),
                           .attempts = row.job().attempt(),
                           .key = row.key(),
                           .priority = row.priority(),
                           .age = Duration(row.age_ms()),
                           .due_in = Duration(row.due_in_ms()),
                           .behind = row.behind(),
                           .holder = row.holder(),
                           .last_error = row.last_error(),
                           .dead_reason = row.dead_reason()});
  }
  return result;
}

}  // namespace holler::detail
