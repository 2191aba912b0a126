#include "broker/protocols/frame/codec/convert.h"

#include <algorithm>

#include "broker/core/optional.h"
#include "broker/engine/api/work_queue.h"

namespace holler::frame {
namespace {

constexpr std::size_t kRowOverhead = 32;
constexpr bool kChangesRoutes = true;

std::uint64_t milliseconds(core::Duration duration) {
  return static_cast<std::uint64_t>(duration.count());
}

engine::DeclareQueue to_command(const v1::DeclareQueue& frame) {
  const v1::QueueSettings& settings = frame.settings();
  return engine::declare_work_queue(
      {frame.name(), frame.pattern(),
       core::value_if<std::uint64_t>(settings.has_attempts(), settings.attempts()),
       core::value_if<std::uint64_t>(settings.has_max(), settings.max()),
       duration_if(settings.has_backoff_ms(), settings.backoff_ms()),
       duration_if(settings.has_deadline_ms(), settings.deadline_ms()),
       duration_if(settings.has_ttl_ms(), settings.ttl_ms()), settings.memory(),
       settings.temporary()});
}

StorageRequest to_request(const v1::ChangeQueue& frame) {
  const v1::QueueSettings& settings = frame.settings();
  if (settings.memory() || settings.temporary()) {
    return {frame.id(),
            engine::Refused{{core::ErrorCode::kConflict,
                             "memory and temporary are fixed when a queue is created"}}};
  }
  return {
      frame.id(),
      engine::ChangeQueue{
          .name = frame.name(),
          .attempts = core::value_if<std::uint64_t>(settings.has_attempts(), settings.attempts()),
          .max = core::value_if<std::uint64_t>(settings.has_max(), settings.max()),
          .backoff = duration_if(settings.has_backoff_ms(), settings.backoff_ms()),
          .deadline = duration_if(settings.has_deadline_ms(), settings.deadline_ms()),
          .ttl = duration_if(settings.has_ttl_ms(), settings.ttl_ms()),
          .paused = core::value_if(frame.has_paused(), frame.paused())}};
}

engine::ListJobs to_command(const v1::ListJobs& frame) {
  return {frame.name(), frame.state(), frame.after(),
          core::value_if<std::uint64_t>(frame.count() != 0, frame.count()),
          core::value_if<std::uint64_t>(frame.has_only_job(), frame.only_job())};
}

engine::Keep to_command(const v1::KeepRule& rule) {
  return {rule.pattern(), core::value_if<std::uint64_t>(rule.has_count(), rule.count()),
          duration_if(rule.has_age_ms(), rule.age_ms())};
}

StorageRequest to_request(const v1::ManageQueue& frame) {
  switch (frame.action()) {
    case v1::ManageQueue::PEEK:
      return {frame.id(), engine::Peek{frame.name(), core::value_if<std::uint64_t>(
                                                         frame.count() != 0, frame.count())}};
    case v1::ManageQueue::PURGE:
      return {frame.id(), engine::Purge{frame.name()}};
    case v1::ManageQueue::REDRIVE:
      return {frame.id(), engine::Redrive{frame.name()}};
    case v1::ManageQueue::UNBIND:
      return {frame.id(), engine::Unbind{frame.name(), frame.pattern()}, kChangesRoutes};
    case v1::ManageQueue::DROP:
      return {frame.id(), engine::DeleteQueue{frame.name()}, kChangesRoutes};
    case v1::ManageQueue::RETRY_JOB:
      return {frame.id(), engine::ManageJob{frame.name(), frame.job()}};
    case v1::ManageQueue::DELETE_JOB:
      return {frame.id(),
              engine::ManageJob{frame.name(), frame.job(), engine::ManageJob::Action::kDelete}};
    default:
      return {frame.id()};
  }
}

void set_row(v1::QueueInfo& out, const engine::QueueSummary& queue) {
  out.set_name(queue.name);
  out.mutable_patterns()->Assign(queue.patterns.begin(), queue.patterns.end());
  out.set_waiting(queue.counts.waiting);
  out.set_delayed(queue.counts.delayed);
  out.set_held(queue.counts.held);
  out.set_consumers(queue.consumers);
  out.set_paused(queue.is_paused);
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

void set_page(v1::JobPage& out, const engine::JobPage& page) {
  for (const engine::JobInfo& job : page.jobs) {
    v1::JobInfo& row = *out.add_jobs();
    set_job(*row.mutable_job(), job.attempts, job.message);
    row.mutable_job()->set_lasting_id(static_cast<std::uint64_t>(job.id));
    row.set_payload_size(job.payload_size);
    row.set_queue(job.queue);
    row.set_state(std::string(engine::name_of(job.status)));
    row.set_key(job.key);
    row.set_priority(job.priority);
    row.set_age_ms(milliseconds(job.age));
    row.set_due_in_ms(milliseconds(job.due_in));
    row.set_behind(static_cast<std::uint64_t>(job.behind));
    row.set_holder(job.holder);
    row.set_last_error(job.last_error);
    row.set_dead_reason(job.dead_reason);
  }
  out.set_next(page.next);
  out.set_waiting(page.counts.waiting);
  out.set_delayed(page.counts.delayed);
  out.set_held(page.counts.held);
}

void add_count(auto& result, std::string_view name, std::uint64_t value) {
  v1::Count& count = *result.add_counts();
  count.set_name(std::string(name));
  count.set_value(value);
}

}  // namespace

core::Refusal pack_headers(const Headers& headers, std::string& packed) {
  for (const v1::Header& header : headers) {
    if (auto refusal = core::append_header(packed, {header.name(), header.value()})) return refusal;
  }
  return std::nullopt;
}

void unpack_headers(std::string_view packed, Headers& headers) {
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

std::optional<StorageRequest> to_storage_request(const v1::ClientFrame& frame) {
  switch (frame.kind_case()) {
    case v1::ClientFrame::kDeclareQueue:
      return {{frame.declare_queue().id(), to_command(frame.declare_queue()), kChangesRoutes}};
    case v1::ClientFrame::kManageQueue:
      return to_request(frame.manage_queue());
    case v1::ClientFrame::kChangeQueue:
      return to_request(frame.change_queue());
    case v1::ClientFrame::kListJobs:
      return {{frame.list_jobs().id(), to_command(frame.list_jobs())}};
    case v1::ClientFrame::kListQueues:
      return {{frame.list_queues().id(), engine::ListQueues()}};
    case v1::ClientFrame::kKeep:
      return {{frame.keep().id(), to_command(frame.keep().rule()), kChangesRoutes}};
    case v1::ClientFrame::kForget:
      return {{frame.forget().id(), engine::Forget{frame.forget().pattern()}, kChangesRoutes}};
    case v1::ClientFrame::kReadBackup:
      return {{frame.read_backup().id(), engine::ReadBackup{frame.read_backup().start()}}};
    default:
      return std::nullopt;
  }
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
  if (!content.speaker.empty()) out.set_speaker(content.speaker);
  unpack_headers(content.headers, *out.mutable_headers());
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
  if (!results.page.jobs.empty() || !results.page.next.empty() ||
      results.page.counts != engine::Counts()) {
    set_page(*out.mutable_page(), results.page);
  }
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

v1::ServerFrame result_frame(std::uint64_t id, const session::ChatListing& listing,
                             std::size_t max_size) {
  session::TopicListing counts{.refusal = listing.refusal, .omitted = listing.omitted};
  for (const auto& [name, count] : listing.rows) counts.rows.push_back({name, count});
  return result_frame(id, counts, max_size);
}

v1::ServerFrame result_frame(std::uint64_t id, const session::SubscriberListing& listing,
                             std::size_t max_size) {
  v1::ServerFrame frame = result_frame(id, listing.refusal);
  v1::Result& out = *frame.mutable_result();
  std::size_t size = 0;
  for (const auto& [name, connection, client] : listing.rows) {
    size += kRowOverhead + name.size() + connection.size() + client.size();
    if (size >= max_size) break;
    v1::Subscriber& row = *out.add_subscribers();
    row.set_name(name);
    row.set_connection(connection);
    row.set_client(client);
  }
  out.set_omitted(listing.omitted + listing.rows.size() -
                  static_cast<std::size_t>(out.subscribers_size()));
  out.set_number(listing.unanswered.size());
  return frame;
}

v1::ServerFrame result_frame(std::uint64_t id, const session::Statistics& statistics) {
  v1::ServerFrame frame = result_frame(id, statistics.refusal);
  for (const auto& [name, value] : statistics.figures) {
    add_count(*frame.mutable_result(), name, value);
  }
  return frame;
}

v1::ServerFrame result_frame(std::uint64_t id, const session::BrokerListing& listing) {
  v1::ServerFrame frame = result_frame(id, listing.refusal);
  for (const session::BrokerStatus& broker : listing.rows) {
    v1::BrokerStatus& out = *frame.mutable_result()->add_brokers();
    out.set_name(broker.name);
    out.set_release(broker.release);
    out.set_state(std::string(broker.state_name()));
    for (const auto& [name, value] : broker.figures) add_count(out, name, value);
  }
  return frame;
}

}  // namespace holler::frame
