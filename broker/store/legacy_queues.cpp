#include "broker/store/legacy_queues.h"

#include <queue_settings.pb.h>

#include <optional>

#include "broker/core/text/text.h"
#include "broker/store/packing.h"
#include "broker/store/queue_name.h"
#include "broker/store/store.h"

namespace holler::store {
namespace {

using Settings = stored::QueueSettings;

// The arguments that had no field of their own were words in one text.
void set_from_words(Settings& settings, std::string words) {
  constexpr std::string_view kAtLeastOnce = " at-least-once";
  if (const std::size_t at = words.find(kAtLeastOnce); at != std::string::npos) {
    words.erase(at, kAtLeastOnce.size());
    settings.set_at_least_once(true);
  }
  settings.set_reports_attempts(settings.max_attempts() != 0 || words.starts_with("quorum"));
  settings.set_annotations(words);
}

void skip_list(FieldReader& in) {
  for (std::uint64_t left = in.number(); left > 0 && !in.failed(); --left) in.bytes();
}

std::optional<Settings> read_amqp_definition(std::string_view value) {
  FieldReader in(value);
  if (in.number() != 1) return std::nullopt;  // The version of its layout.
  Settings settings;
  settings.set_counts_orderly_return(true);
  settings.set_expires_only_at_head(true);
  settings.set_durable(in.flag());
  settings.set_exclusive(in.flag());
  settings.set_auto_delete(in.flag());
  if (in.flag()) settings.set_ttl(in.duration().count());
  if (in.flag()) settings.set_unused(in.duration().count());
  if (in.flag()) settings.set_max_jobs(in.number());
  if (in.flag()) settings.set_max_bytes(in.number());
  if (in.flag()) settings.set_overflow_action(in.choice(Settings::REJECT_AND_DEAD_LETTER));
  if (in.flag()) {
    settings.set_dead_letter_target(Settings::EXCHANGE);
    settings.set_dead_letter_exchange(in.text());
  }
  if (in.flag()) settings.set_dead_letter_key(in.text());
  if (in.flag()) settings.set_max_priority(in.number());
  // x-delivery-limit does not count the first delivery.
  if (in.flag()) settings.set_max_attempts(static_cast<std::uint32_t>(in.number() + 1));
  set_from_words(settings, in.text());
  if (in.flag()) {
    settings.set_declarer(in.text());
    // Copies of that user's rights to publish and to use queues, which are now looked up.
    skip_list(in);
    skip_list(in);
  }
  if (in.failed() || !in.at_end()) return std::nullopt;
  return settings;
}

// A queue that QUEUE made, or the NAME.dead that came with it.
Settings work_queue_settings(const LegacyQueueRow& queue) {
  Settings settings;
  settings.set_durable(true);
  settings.set_max_attempts(static_cast<std::uint32_t>(queue.attempts));
  settings.set_backoff(queue.backoff);
  settings.set_deadline(queue.deadline);
  settings.set_isolates_last_attempt(true);
  if (queue.ttl != 0) settings.set_ttl(queue.ttl);
  if (queue.max_jobs != 0) settings.set_max_jobs(static_cast<std::uint64_t>(queue.max_jobs));
  settings.set_overflow_action(Settings::REJECT);
  settings.set_counts_all_jobs(true);
  settings.set_dead_letter_target(queue.dead_letters != 0 ? Settings::OWN_QUEUE : Settings::KEEP);
  settings.set_max_priority(9);
  return settings;
}

}  // namespace

void LegacyQueues::add_definition(std::string_view key, std::string_view value) {
  const std::string name(key.substr(1));
  std::optional<Settings> settings = read_amqp_definition(value);
  if (!settings) {
    throw StoreError(StoreError::Kind::kUnknown,
                     "the store has a damaged queue under the key " + core::quote(key));
  }
  settings->set_server_named(name.starts_with("amq."));
  for (const std::string& stored_name : {shown_name(name), former_shown_name(name)}) {
    settings->set_declared_name(stored_name == name ? std::string() : name);
    amqp_settings_[stored_name] = settings->SerializeAsString();
  }
}

std::string LegacyQueues::settings_of(const LegacyQueueRow& queue) const {
  const auto found = amqp_settings_.find(queue.name);
  return found != amqp_settings_.end() ? found->second
                                       : work_queue_settings(queue).SerializeAsString();
}

}  // namespace holler::store
