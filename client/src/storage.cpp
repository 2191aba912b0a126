// The methods of Client that manage queues, history and backups.

#include "client/src/engine.h"
#include "client/src/names.h"

namespace holler {
namespace {

using detail::milliseconds;
using Wait = detail::Outbox::Wait;

std::string checked(std::string_view name) {
  detail::check_pattern(name);
  return std::string(name);
}

v1::ClientFrame manage(v1::ManageQueue::Action action, std::string_view queue) {
  v1::ClientFrame frame;
  frame.mutable_manage_queue()->set_action(action);
  frame.mutable_manage_queue()->set_name(checked(queue));
  return frame;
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

void Client::declare_queue(std::string_view queue, std::string_view pattern,
                           const QueueSettings& settings) {
  v1::ClientFrame frame;
  v1::DeclareQueue& declare = *frame.mutable_declare_queue();
  declare.set_name(checked(queue));
  declare.set_pattern(checked(pattern));
  v1::QueueSettings& stated = *declare.mutable_settings();
  if (settings.attempts) stated.set_attempts(*settings.attempts);
  if (settings.backoff) stated.set_backoff_ms(milliseconds(*settings.backoff));
  if (settings.deadline) stated.set_deadline_ms(milliseconds(*settings.deadline));
  if (settings.max) stated.set_max(*settings.max);
  if (settings.ttl) stated.set_ttl_ms(milliseconds(*settings.ttl));
  stated.set_memory(settings.memory);
  stated.set_temporary(settings.temporary);
  engine_->outbox->query(std::move(frame));
}

void Client::unbind_queue(std::string_view queue, std::string_view pattern) {
  v1::ClientFrame frame = manage(v1::ManageQueue::UNBIND, queue);
  frame.mutable_manage_queue()->set_pattern(checked(pattern));
  engine_->outbox->query(std::move(frame));
}

void Client::drop_queue(std::string_view queue) {
  engine_->outbox->query(manage(v1::ManageQueue::DROP, queue), Wait::kUntilDone);
}

std::uint64_t Client::purge_queue(std::string_view queue) {
  return engine_->outbox->query(manage(v1::ManageQueue::PURGE, queue), Wait::kUntilDone)->number();
}

std::uint64_t Client::redrive_queue(std::string_view queue) {
  return engine_->outbox->query(manage(v1::ManageQueue::REDRIVE, queue), Wait::kUntilDone)
      ->number();
}

std::vector<PeekedJob> Client::peek_queue(std::string_view queue, std::uint32_t count) {
  std::vector<PeekedJob> jobs;
  if (count == 0) return jobs;
  v1::ClientFrame frame = manage(v1::ManageQueue::PEEK, queue);
  frame.mutable_manage_queue()->set_count(count);
  const auto result = engine_->outbox->query(std::move(frame));
  for (v1::Job& job : *result->mutable_jobs()) {
    jobs.push_back({detail::Cursor(job, 0).message(), job.attempt()});
  }
  return jobs;
}

void Client::keep(std::string_view pattern, const KeepSettings& settings) {
  v1::ClientFrame frame;
  v1::KeepRule& rule = *frame.mutable_keep()->mutable_rule();
  rule.set_pattern(checked(pattern));
  if (settings.count) rule.set_count(*settings.count);
  if (settings.age) rule.set_age_ms(milliseconds(*settings.age));
  engine_->outbox->query(std::move(frame));
}

void Client::forget(std::string_view pattern) {
  v1::ClientFrame frame;
  frame.mutable_forget()->set_pattern(checked(pattern));
  engine_->outbox->query(std::move(frame));
}

Storage Client::storage() {
  v1::ClientFrame frame;
  frame.mutable_list_queues();
  const auto result = engine_->outbox->query(std::move(frame));
  Storage storage{.omitted = result->omitted()};
  for (const v1::QueueInfo& queue : result->queues()) {
    storage.queues.push_back({.name = queue.name(),
                              .patterns = {queue.patterns().begin(), queue.patterns().end()},
                              .settings = settings_of(queue.settings()),
                              .waiting = queue.waiting(),
                              .delayed = queue.delayed(),
                              .held = queue.held(),
                              .consumers = queue.consumers()});
  }
  for (const v1::KeepRule& rule : result->kept()) {
    KeepSettings settings{.count = rule.count()};
    if (rule.has_age_ms()) settings.age = Duration(rule.age_ms());
    storage.kept.push_back({rule.pattern(), settings});
  }
  return storage;
}

void Client::backup(const std::function<void(std::string_view)>& write) {
  const auto engine = engine_;
  // The broker would take a second for the first starting over, and each would get some parts.
  if (engine->reading_backup.exchange(true)) {
    throw Error(Error::kLimit, "this client is reading a backup already");
  }
  const detail::Owned<std::atomic<bool>> turn(&engine->reading_backup,
                                              [](std::atomic<bool>* flag) { *flag = false; });
  for (bool start = true;; start = false) {
    v1::ClientFrame frame;
    frame.mutable_read_backup()->set_start(start);
    const auto part = engine->outbox->query(std::move(frame), Wait::kUntilDone);
    if (part->data().empty()) return;
    write(part->data());
  }
}

}  // namespace holler
