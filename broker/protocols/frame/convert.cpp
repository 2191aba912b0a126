#include "broker/protocols/frame/convert.h"

#include <algorithm>

namespace holler::frame {
namespace {

std::optional<std::uint64_t> number_if(bool stated, std::uint64_t value) {
  return stated ? std::optional(value) : std::nullopt;
}

std::optional<core::Duration> duration_if(bool stated, std::uint64_t milliseconds) {
  return stated ? std::optional(duration_of(milliseconds)) : std::nullopt;
}

std::uint64_t milliseconds(core::Duration duration) {
  return static_cast<std::uint64_t>(duration.count());
}

void set_row(v1::QueueInfo& out, const engine::QueueSummary& queue) {
  out.set_name(queue.name);
  out.mutable_patterns()->Assign(queue.patterns.begin(), queue.patterns.end());
  out.set_waiting(queue.counts.waiting);
  out.set_delayed(queue.counts.delayed);
  out.set_held(queue.counts.held);
  out.set_consumers(queue.consumers);
  v1::QueueSettings& settings = *out.mutable_settings();
  const store::Policy& policy = queue.policy;
  settings.set_backoff_ms(milliseconds(policy.backoff));
  if (policy.deadline.count() != 0) settings.set_deadline_ms(milliseconds(policy.deadline));
  if (policy.attempts != 0) settings.set_attempts(policy.attempts);
  if (policy.max != 0) settings.set_max(policy.max);
  if (policy.ttl.count() != 0) settings.set_ttl_ms(milliseconds(policy.ttl));
  settings.set_memory(queue.lifetime != engine::Lifetime::kDurable);
  settings.set_temporary(queue.lifetime == engine::Lifetime::kTemporary);
}

void set_row(v1::KeepRule& out, const store::KeepRule& rule) {
  out.set_pattern(rule.pattern);
  out.set_count(rule.count);
  if (rule.age.count() != 0) out.set_age_ms(milliseconds(rule.age));
}

}  // namespace

core::Refusal pack(const Headers& headers, std::string& packed) {
  for (const v1::Header& header : headers) {
    if (auto refusal = core::append_header(packed, {header.name(), header.value()})) return refusal;
  }
  return std::nullopt;
}

void unpack(std::string_view packed, Headers& headers) {
  while (!packed.empty()) {
    const auto [name, value] = core::take_header(packed);
    v1::Header& header = *headers.Add();
    header.set_name(std::string(name));
    header.set_value(std::string(value));
  }
}

core::Duration duration_of(std::uint64_t milliseconds) {
  return core::Duration(std::min<std::uint64_t>(milliseconds, INT64_MAX));
}

void set_error(v1::Error& out, const core::Error& error) {
  out.set_code(std::string(core::name(error.code)));
  out.set_text(error.text);
}

void set_job(v1::Job& out, std::uint32_t attempt, const core::OwnedMessage& content) {
  out.set_attempt(attempt);
  out.set_topic(content.topic);
  out.set_payload(content.payload);
  if (!content.reply.empty()) out.set_reply(content.reply);
  unpack(content.headers, *out.mutable_headers());
}

void set_findings(v1::Result& out, const engine::Results& results, std::size_t max_size) {
  out.set_data(results.backup);
  for (const store::Job& job : results.jobs) set_job(*out.add_jobs(), job.attempts, job.content);

  constexpr std::size_t kFraming = 32;
  std::size_t size = 0;
  const auto add_rows = [&](const auto& rows, auto& list) {
    for (const auto& row : rows) {
      set_row(*list.Add(), row);
      size += kFraming + list.rbegin()->ByteSizeLong();
      if (size < max_size) continue;
      list.RemoveLast();
      out.set_omitted(out.omitted() + 1);
    }
  };
  add_rows(results.queues, *out.mutable_queues());
  add_rows(results.rules, *out.mutable_kept());
}

engine::Declare order_of(const v1::DeclareQueue& frame) {
  const v1::QueueSettings& settings = frame.settings();
  return {frame.name(),
          frame.pattern(),
          number_if(settings.has_attempts(), settings.attempts()),
          number_if(settings.has_max(), settings.max()),
          duration_if(settings.has_backoff_ms(), settings.backoff_ms()),
          duration_if(settings.has_deadline_ms(), settings.deadline_ms()),
          duration_if(settings.has_ttl_ms(), settings.ttl_ms()),
          settings.memory(),
          settings.temporary()};
}

engine::Keep order_of(const v1::Keep& frame) {
  const v1::KeepRule& rule = frame.rule();
  return {rule.pattern(), number_if(rule.has_count(), rule.count()),
          duration_if(rule.has_age_ms(), rule.age_ms())};
}

}  // namespace holler::frame
