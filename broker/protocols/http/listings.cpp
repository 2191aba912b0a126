#include "broker/protocols/http/listings.h"

#include <functional>

namespace holler::http {
namespace {

std::string_view name_of(engine::Lifetime lifetime) {
  if (lifetime == engine::Lifetime::kDurable) return "durable";
  return lifetime == engine::Lifetime::kMemory ? "memory" : "temporary";
}

Json describe_topic(const core::TopicMap::Row& row) {
  const auto& [pattern, subscribers] = row;
  return Json().put("pattern", pattern).put("subscribers", subscribers);
}

Json describe_connection(const session::ConnectionInfo& row) {
  return Json()
      .put_id("id", row.id)
      .put("protocol", row.protocol)
      .put("peer", row.address)
      .put("name", row.name)
      .put("user", row.user)
      .put("age_seconds", row.age.count())
      .put("subscriptions", row.subscriptions)
      .put("backlog", row.backlog)
      .put("holding_up", row.publishers_waiting)
      .put("paused", row.paused);
}

Json describe_queue(const engine::QueueSummary& queue) {
  return Json()
      .put("name", queue.name)
      .put_each("patterns", queue.patterns, std::identity())
      .put("waiting", queue.counts.waiting)
      .put("delayed", queue.counts.delayed)
      .put("held", queue.counts.held)
      .put("consumers", queue.consumers)
      .put("oldest_age_ms", queue.oldest_age.count())
      .put("lifetime", name_of(queue.spec->lifetime()))
      .put("attempts", queue.spec->retry.max_attempts)
      .put("backoff_ms", queue.spec->retry.backoff.count())
      .put("deadline_ms", queue.spec->retry.deadline.count())
      .put("max", queue.spec->overflow.max_jobs.value_or(0))
      .put("ttl_ms", queue.spec->expiry.ttl.value_or(core::Duration(0)).count());
}

Json describe_rule(const store::KeepRule& rule) {
  return Json()
      .put("pattern", rule.pattern)
      .put("count", rule.count)
      .put("age_ms", rule.age.count());
}

Json describe_job(const store::Job& job) {
  Json object;
  put_message(object, job.message.topic, job.message.view());
  return object.put("attempts", job.attempts);
}

Json describe_rights(const core::Rights& rights) {
  return Json()
      .put_each("publish", rights.publish, std::identity())
      .put_each("subscribe", rights.subscribe, std::identity())
      .put_each("queues", rights.queues, std::identity())
      .put("admin", rights.admin);
}

Json describe_port(const session::OpenPort& port) {
  return Json().put("service", port.service).put("port", port.number).put("tls", port.tls);
}

}  // namespace

Json describe_topics(std::span<const core::TopicMap::Row> rows, std::size_t omitted) {
  return Json().put_each("topics", rows, describe_topic).put("omitted", omitted);
}

Json describe_connections(const session::ConnectionListing& listing) {
  return Json()
      .put_each("connections", listing.rows, describe_connection)
      .put("omitted", listing.omitted);
}

Json describe_queues(const engine::Results& results) {
  return Json()
      .put_each("queues", results.queues, describe_queue)
      .put_each("history", results.rules, describe_rule);
}

Json describe_jobs(std::span<const store::Job> jobs) {
  return Json().put_each("jobs", jobs, describe_job);
}

Json describe_caller(const core::User* user, std::span<const session::OpenPort> ports) {
  Json caller;
  user == nullptr || user->name.empty() ? caller.put_null("user") : caller.put("user", user->name);
  user == nullptr ? caller.put_null("rights") : caller.put("rights", describe_rights(user->rights));
  return caller.put("login_required", user == nullptr)
      .put("release", HOLLER_VERSION)
      .put_each("ports", ports, describe_port);
}

}  // namespace holler::http
