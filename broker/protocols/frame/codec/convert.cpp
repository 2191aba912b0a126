#include "broker/protocols/frame/codec/convert.h"

#include <algorithm>

namespace holler::frame {
namespace {

constexpr std::size_t kRowOverhead = 32;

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
  const engine::QueueSpec& spec = *queue.spec;
  settings.set_backoff_ms(milliseconds(spec.retry.backoff));
  if (spec.retry.deadline.count() != 0) settings.set_deadline_ms(milliseconds(spec.retry.deadline));
  if (spec.retry.max_attempts != 0) settings.set_attempts(spec.retry.max_attempts);
  if (spec.overflow.max_jobs > 0U) settings.set_max(*spec.overflow.max_jobs);
  if (spec.expiry.ttl > core::Duration(0)) settings.set_ttl_ms(milliseconds(*spec.expiry.ttl));
  settings.set_memory(spec.lifetime() != engine::Lifetime::kDurable);
  settings.set_temporary(spec.lifetime() == engine::Lifetime::kTemporary);
}

void set_row(v1::KeepRule& out, const store::KeepRule& rule) {
  out.set_pattern(rule.pattern);
  out.set_count(rule.count);
  if (rule.age.count() != 0) out.set_age_ms(milliseconds(rule.age));
}

void add_count(v1::Result& result, std::string_view name, std::uint64_t value) {
  v1::Count& count = *result.add_counts();
  count.set_name(std::string(name));
  count.set_value(value);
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

std::optional<core::Duration> duration_if(bool is_set, std::uint64_t milliseconds) {
  return is_set ? std::optional(duration_of(milliseconds)) : std::nullopt;
}

std::optional<std::uint64_t> number_if(bool is_set, std::uint64_t value) {
  return is_set ? std::optional(value) : std::nullopt;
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

v1::ServerFrame delivery_frame(core::Tag subscription) {
  v1::ServerFrame frame;
  frame.mutable_delivery()->set_subscription(subscription);
  return frame;
}

v1::ServerFrame result_frame(std::uint64_t id, const core::Refusal& refusal) {
  v1::ServerFrame frame;
  frame.mutable_result()->set_id(id);
  if (refusal) set_error(*frame.mutable_result()->mutable_error(), *refusal);
  return frame;
}

v1::ServerFrame result_frame(std::uint64_t id, const engine::Answer& answer, std::size_t max_size) {
  v1::ServerFrame frame = result_frame(id, answer.refusal);
  v1::Result& out = *frame.mutable_result();
  out.set_number(answer.count);
  out.set_first_seq(answer.first_seq);
  if (answer.refusal || !answer.results) return frame;

  const engine::Results& results = *answer.results;
  out.set_data(results.backup);
  for (const store::Job& job : results.jobs) set_job(*out.add_jobs(), job.attempts, job.message);
  std::size_t size = 0;
  const auto add_rows = [&](const auto& rows, auto& list) {
    for (const auto& row : rows) {
      set_row(*list.Add(), row);
      size += kRowOverhead + list.rbegin()->ByteSizeLong();
      if (size < max_size) continue;
      list.RemoveLast();
      out.set_omitted(out.omitted() + 1);
    }
  };
  add_rows(results.queues, *out.mutable_queues());
  add_rows(results.rules, *out.mutable_kept());
  return frame;
}

v1::ServerFrame result_frame(std::uint64_t id, const session::TopicListing& listing,
                             std::size_t max_size) {
  v1::ServerFrame frame = result_frame(id, listing.refusal);
  v1::Result& out = *frame.mutable_result();
  std::size_t size = 0;
  for (const auto& [pattern, subscriptions] : listing.rows) {
    size += kRowOverhead + pattern.size();
    if (size < max_size) add_count(out, pattern, subscriptions);
  }
  out.set_omitted(listing.omitted + listing.rows.size() -
                  static_cast<std::size_t>(out.counts_size()));
  return frame;
}

v1::ServerFrame result_frame(std::uint64_t id, const session::Statistics& statistics) {
  v1::ServerFrame frame = result_frame(id, statistics.refusal);
  for (const auto& [name, value] : statistics.figures)
    add_count(*frame.mutable_result(), name, value);
  return frame;
}

}  // namespace holler::frame
