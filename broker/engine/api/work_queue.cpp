#include "broker/engine/api/work_queue.h"

#include <fmt/format.h>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/validation.h"
#include "client/common/invisible.h"

namespace holler::engine {
namespace {

constexpr std::uint64_t kMaxAttempts = 1'000'000;

Refusal check_queue_name(std::string_view name) {
  if (unicode::find_invisible(name)) return core::check_topic(name);
  if (core::check_topic(name) || name.size() + core::kDeadSuffix.size() > core::kMaxTopicSize) {
    return Error{
        ErrorCode::kBadTopic,
        core::quote(name) + " cannot name a queue: write it as a topic of up to 250 bytes"};
  }
  if (name.ends_with(core::kDeadSuffix)) {
    return Error{ErrorCode::kConflict,
                 "a name that ends in .dead is for dead letters, and comes with its queue"};
  }
  return std::nullopt;
}

Refusal check_settings(const WorkQueue& queue) {
  return first_refusal({check_queue_name(queue.name), core::check_pattern(queue.pattern),
                        check_range("attempts", queue.attempts, 1, kMaxAttempts),
                        check_range("max", queue.max, 1, kMaxCount),
                        check_range("backoff", queue.backoff, Duration(0)),
                        check_range("deadline", queue.deadline, Duration(1)),
                        check_range("ttl", queue.ttl, Duration(1))});
}

std::string describe(std::uint64_t number) { return number == 0 ? "none" : std::to_string(number); }
std::string describe(Duration time) { return core::format_duration(time); }

Refusal find_conflict(const WorkQueue& stated, const ExistingQueue& existing) {
  const QueueSpec& spec = existing.spec;
  std::string actual;
  // Programs go on declaring a setting's first value after an operator has changed it.
  const auto compare = [&](Setting setting, std::string_view name, const auto& wanted, auto value) {
    if (wanted && *wanted != value && !existing.changed.has(setting)) {
      actual = fmt::format("{}={}", name, describe(value));
    }
  };
  compare(Setting::kAttempts, "attempts", stated.attempts, std::uint64_t{spec.retry.max_attempts});
  // A limit or a ttl that works in another way is not the one that was asked for.
  compare(Setting::kMax, "max", stated.max,
          spec.overflow.counts_all_jobs ? spec.overflow.max_jobs.value_or(0) : std::uint64_t{0});
  compare(Setting::kBackoff, "backoff", stated.backoff, spec.retry.backoff);
  compare(Setting::kDeadline, "deadline", stated.deadline, spec.retry.deadline);
  compare(Setting::kTtl, "ttl", stated.ttl,
          spec.expiry.only_at_head ? Duration(0) : spec.expiry.ttl.value_or(Duration(0)));
  const std::string_view remedy =
      actual.empty() ? "" : "change it with `holler queue set` or /SET, ";
  if (stated.memory && spec.lifetime() == Lifetime::kDurable) actual = "its jobs on disk";
  if (stated.temporary && !existing.is_own && spec.lifetime() == Lifetime::kTemporary) {
    return Error{
        ErrorCode::kConflict,
        fmt::format("the temporary queue {} belongs to another connection; choose a different name",
                    existing.name)};
  }
  if (stated.temporary && !existing.is_own) actual = "a life that is not tied to this connection";
  if (actual.empty()) return std::nullopt;
  return Error{
      ErrorCode::kConflict,
      fmt::format("the queue {} exists with {}; leave that setting out, {}or drop the queue",
                  existing.name, actual, remedy)};
}

}  // namespace

QueueSpec spec_of(const WorkQueue& queue) {
  return {.durable = !queue.memory && !queue.temporary,
          .temporary = queue.temporary,
          .retry = {.max_attempts = static_cast<std::uint32_t>(queue.attempts.value_or(15)),
                    .backoff = queue.backoff.value_or(std::chrono::seconds(1)),
                    .deadline = queue.deadline.value_or(std::chrono::minutes(30)),
                    .isolates_last_attempt = true,
                    .counts_orderly_return = false},
          .expiry = {.ttl = queue.ttl, .only_at_head = false},
          .overflow = {.max_jobs = queue.max,
                       .action = QueueSpec::Overflow::Action::kReject,
                       .counts_all_jobs = true},
          .dead_letters = {.target = QueueSpec::DeadLetters::Target::kOwnQueue},
          .max_priority = 9};
}

QueueSpec dead_letter_spec_of(const QueueSpec& queue) {
  QueueSpec spec = queue;
  spec.retry.max_attempts = 0;
  spec.expiry.ttl.reset();
  spec.overflow.max_jobs.reset();
  spec.dead_letters = {.target = QueueSpec::DeadLetters::Target::kKeep};
  return spec;
}

DeclareQueue declare_work_queue(WorkQueue queue) {
  DeclareQueue command{queue.name, spec_of(queue), queue.pattern};
  command.check = [stated = std::move(queue)](const ExistingQueue* existing) {
    const Refusal refusal = check_settings(stated);
    return refusal || existing == nullptr ? refusal : find_conflict(stated, *existing);
  };
  return command;
}

Refusal check_change(const ChangeQueue& change) {
  if (QueueSpec unused; !change.paused && apply_change(change, unused) == SettingSet()) {
    return Error{ErrorCode::kSyntax,
                 "give at least one of attempts, backoff, deadline, max and ttl"};
  }
  return first_refusal({check_range("attempts", change.attempts, 1, kMaxAttempts),
                        check_range("max", change.max, 0, kMaxCount),
                        check_range("backoff", change.backoff, Duration(0)),
                        check_range("deadline", change.deadline, Duration(1)),
                        check_range("ttl", change.ttl, Duration(0))});
}

SettingSet apply_change(const ChangeQueue& change, QueueSpec& spec) {
  SettingSet stated;
  if (change.attempts) {
    stated.add(Setting::kAttempts);
    spec.retry.max_attempts = static_cast<std::uint32_t>(*change.attempts);
  }
  if (change.max) {
    stated.add(Setting::kMax);
    spec.overflow.max_jobs = *change.max == 0 ? std::nullopt : change.max;
  }
  if (change.backoff) {
    stated.add(Setting::kBackoff);
    spec.retry.backoff = *change.backoff;
  }
  if (change.deadline) {
    stated.add(Setting::kDeadline);
    spec.retry.deadline = *change.deadline;
  }
  if (change.ttl) {
    stated.add(Setting::kTtl);
    spec.expiry.ttl = *change.ttl == Duration(0) ? std::nullopt : change.ttl;
  }
  return stated;
}

}  // namespace holler::engine
