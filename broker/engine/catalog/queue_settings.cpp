#include "broker/engine/catalog/queue_settings.h"

#include <queue_settings.pb.h>

#include "broker/core/optional.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/exchanges/definitions.h"

namespace holler::engine {
namespace {

using StoredSettings = store::stored::QueueSettings;

// The two enums are stored by their numbers.
static_assert(static_cast<int>(QueueSpec::Overflow::Action::kRejectAndDeadLetter) ==
              StoredSettings::REJECT_AND_DEAD_LETTER);
static_assert(static_cast<int>(QueueSpec::DeadLetters::Target::kKeep) == StoredSettings::KEEP);

void write_rights(const core::Rights& rights, StoredSettings::SendingRights& out) {
  out.mutable_publish()->Add(rights.publish.begin(), rights.publish.end());
  out.mutable_queues()->Add(rights.queues.begin(), rights.queues.end());
  out.mutable_deny()->Add(rights.deny.begin(), rights.deny.end());
}

core::Rights read_rights(const StoredSettings::SendingRights& in) {
  const auto read = [](const auto& patterns) {
    for (const std::string& pattern : patterns) {
      if (core::check_stored_pattern(pattern)) refuse_definition();
    }
    return std::vector<std::string>(patterns.begin(), patterns.end());
  };
  return {.publish = read(in.publish()), .queues = read(in.queues()), .deny = read(in.deny())};
}

}  // namespace

std::string encode(const QueueSettings& settings) {
  const auto& [durable, temporary, exclusive, auto_delete, server_named, retry, expiry, overflow,
               dead_letters, max_priority, annotations, has_single_active_consumer] = settings.spec;
  StoredSettings out;
  out.set_durable(durable);
  out.set_temporary(temporary);
  out.set_exclusive(exclusive);
  out.set_auto_delete(auto_delete);
  out.set_server_named(server_named);
  out.set_max_attempts(retry.max_attempts);
  out.set_backoff(retry.backoff.count());
  out.set_deadline(retry.deadline.count());
  out.set_isolates_last_attempt(retry.isolates_last_attempt);
  out.set_counts_orderly_return(retry.counts_orderly_return);
  out.set_reports_attempts(retry.reports_attempts);
  if (expiry.ttl) out.set_ttl(expiry.ttl->count());
  out.set_expires_only_at_head(expiry.only_at_head);
  if (expiry.unused) out.set_unused(expiry.unused->count());
  if (overflow.max_jobs) out.set_max_jobs(*overflow.max_jobs);
  if (overflow.max_bytes) out.set_max_bytes(*overflow.max_bytes);
  if (overflow.action) {
    out.set_overflow_action(static_cast<StoredSettings::OverflowAction>(*overflow.action));
  }
  out.set_counts_all_jobs(overflow.counts_all_jobs);
  out.set_dead_letter_target(static_cast<StoredSettings::DeadLetterTarget>(dead_letters.target));
  out.set_dead_letter_exchange(dead_letters.exchange);
  if (dead_letters.key) out.set_dead_letter_key(*dead_letters.key);
  out.set_at_least_once(dead_letters.at_least_once);
  if (max_priority) out.set_max_priority(*max_priority);
  out.set_annotations(annotations);
  out.set_single_active_consumer(has_single_active_consumer);
  out.set_declared_name(settings.declared_name);
  if (settings.declarer) out.set_declarer(*settings.declarer);
  out.set_paused(settings.is_paused);
  out.set_changed_settings(settings.changed.bits);
  if (settings.declarer_rights)
    write_rights(*settings.declarer_rights, *out.mutable_declarer_rights());
  return out.SerializeAsString();
}

QueueSettings decode_settings(const std::string& bytes) {
  using Action = QueueSpec::Overflow::Action;
  using Target = QueueSpec::DeadLetters::Target;
  StoredSettings in;
  if (!in.ParseFromString(bytes) || !StoredSettings::OverflowAction_IsValid(in.overflow_action()) ||
      !StoredSettings::DeadLetterTarget_IsValid(in.dead_letter_target())) {
    refuse_definition();
  }
  return {{in.durable(),
           in.temporary(),
           in.exclusive(),
           in.auto_delete(),
           in.server_named(),
           {in.max_attempts(), Duration(in.backoff()), Duration(in.deadline()),
            in.isolates_last_attempt(), in.counts_orderly_return(), in.reports_attempts()},
           {core::value_if(in.has_ttl(), Duration(in.ttl())), in.expires_only_at_head(),
            core::value_if(in.has_unused(), Duration(in.unused()))},
           {core::value_if<std::uint64_t>(in.has_max_jobs(), in.max_jobs()),
            core::value_if<std::uint64_t>(in.has_max_bytes(), in.max_bytes()),
            core::value_if(in.has_overflow_action(), static_cast<Action>(in.overflow_action())),
            in.counts_all_jobs()},
           {static_cast<Target>(in.dead_letter_target()), in.dead_letter_exchange(),
            core::value_if<std::string>(in.has_dead_letter_key(), in.dead_letter_key()),
            in.at_least_once()},
           core::value_if<std::uint64_t>(in.has_max_priority(), in.max_priority()),
           in.annotations(),
           in.single_active_consumer()},
          in.declared_name(),
          core::value_if<std::string>(in.has_declarer(), in.declarer()),
          in.paused(),
          {in.changed_settings()},
          core::value_if(in.has_declarer_rights(), read_rights(in.declarer_rights()))};
}

std::shared_ptr<const QueueSettings> SettingsPool::get(const std::string& encoded) {
  if (settings_.size() >= next_sweep_) {
    std::erase_if(settings_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * settings_.size() + 16;
  }
  std::weak_ptr<const QueueSettings>& entry = settings_[encoded];
  std::shared_ptr<const QueueSettings> settings = entry.lock();
  if (!settings) entry = settings = std::make_shared<QueueSettings>(decode_settings(encoded));
  return settings;
}

}  // namespace holler::engine
