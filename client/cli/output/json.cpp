#include "client/cli/output/json.h"

#include <nlohmann/json.hpp>

#include "client/cli/output/text.h"

namespace holler::cli {
namespace {

using Json = nlohmann::ordered_json;

// JSON strings hold only text, so other bytes go under a key of their own.
void put_bytes(Json& object, const std::string& key, std::string_view bytes) {
  if (is_utf8(bytes)) {
    object[key] = bytes;
  } else {
    object[key + "_base64"] = base64(bytes);
  }
}

// ASCII keeps DEL and the C1 controls away from terminals.
std::string one_line(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void put_message(Json& object, const Message& message, std::optional<std::uint32_t> attempts) {
  if (!message.topic().empty()) object["topic"] = message.topic();
  if (message.seq() != 0) object["seq"] = message.seq();
  if (!message.speaker().empty()) object["from"] = message.speaker();
  if (attempts) object["attempts"] = *attempts;
  if (!message.reply_topic().empty()) object["reply"] = message.reply_topic();
  for (const Header& header : message.headers()) {
    Json entry = {{"name", header.name}};
    put_bytes(entry, "value", header.value);
    object["headers"].push_back(std::move(entry));
  }
  put_bytes(object, "payload", message.payload());
}

}  // namespace

std::string to_json(const Message& message, std::optional<std::uint32_t> attempts) {
  Json object = Json::object();
  put_message(object, message, attempts);
  return one_line(object);
}

std::string to_json(const Subscriber& subscriber) {
  return one_line({{"name", subscriber.name},
                   {"connection", subscriber.connection},
                   {"client", subscriber.client}});
}

std::string to_json(const JobInfo& job) {
  Json object = {{"id", job.id},
                 {"queue", job.queue},
                 {"state", job.state},
                 {"priority", job.priority},
                 {"age_ms", job.age.count()}};
  if (job.due_in > Duration::zero()) object["due_in_ms"] = job.due_in.count();
  if (!job.key.empty()) put_bytes(object, "key", job.key);
  if (job.behind != 0) object["behind"] = job.behind;
  if (!job.holder.empty()) object["holder"] = job.holder;
  if (!job.last_error.empty()) object["last_error"] = job.last_error;
  if (!job.dead_reason.empty()) object["dead_reason"] = job.dead_reason;
  object["payload_size"] = job.payload_size;
  put_message(object, job.message, job.attempts);
  return one_line(object);
}

std::string to_json(const QueueInfo& queue) {
  Json object = {{"name", queue.name},           {"waiting", queue.waiting},
                 {"delayed", queue.delayed},     {"held", queue.held},
                 {"consumers", queue.consumers}, {"patterns", queue.patterns}};
  const QueueSettings& settings = queue.settings;
  if (settings.attempts) object["attempts"] = *settings.attempts;
  if (settings.backoff) object["backoff_ms"] = settings.backoff->count();
  if (settings.deadline) object["deadline_ms"] = settings.deadline->count();
  if (settings.max) object["max"] = *settings.max;
  if (settings.ttl) object["ttl_ms"] = settings.ttl->count();
  object["memory"] = settings.memory;
  object["temporary"] = settings.temporary;
  object["paused"] = queue.paused;
  return one_line(object);
}

std::string to_json(const KeepRule& rule) {
  Json object = Json::object();
  object["pattern"] = rule.pattern;
  if (rule.settings.count) object["count"] = *rule.settings.count;
  if (rule.settings.age) object["age_ms"] = rule.settings.age->count();
  return one_line(object);
}

std::string to_json(const std::vector<Count>& counts) {
  Json object = Json::object();
  for (const Count& count : counts) object[count.name] = count.value;
  return one_line(object);
}

std::string to_json(const BrokerStatus& broker) {
  Json object{{"name", broker.name}, {"release", broker.release}, {"state", broker.state}};
  for (const Count& count : broker.stats) object["stats"][count.name] = count.value;
  return one_line(object);
}

}  // namespace holler::cli
