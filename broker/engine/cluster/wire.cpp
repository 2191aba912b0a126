#include "broker/engine/cluster/wire.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "broker/core/chat/names.h"
#include "broker/core/limits.h"
#include "broker/core/optional.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/limits.h"
#include "broker/engine/api/validation.h"
#include "broker/engine/exchanges/definitions.h"
#include "broker/store/packing.h"

namespace holler::engine {
namespace {

// The header `dead-reason` may take a job's headers beyond their limit.
bool are_job_headers(std::string_view headers) {
  for (std::size_t before = SIZE_MAX; std::exchange(before, headers.size()) != headers.size();) {
    for (const std::string_view reason : {"rejected", "ttl", "attempts"}) {
      if (headers.size() <= core::kMaxHeadersSize) return core::are_headers(headers);
      std::string first;
      core::append_header(first, {"dead-reason", reason});
      if (headers.starts_with(first)) headers.remove_prefix(first.size());
    }
  }
  return false;
}

bool is_valid_envelope(const Envelope& envelope, const ClusterSettings& settings) {
  return envelope.exchange.size() <= core::kMaxNameSize &&
         envelope.key.size() <= core::kMaxNameSize &&
         (envelope.properties.empty() || settings.are_properties == nullptr ||
          settings.are_properties(envelope.properties));
}

std::vector<std::string> read_patterns(const auto& in) {
  for (const std::string& pattern : in) require_valid(!core::check_stored_pattern(pattern));
  return {in.begin(), in.end()};
}

Bind read_bind(const peer::Bind& in, const std::string& queue) {
  std::optional<Bind> binding;
  try {
    binding = read_binding(read_definition(in.binding()));
  } catch (const StoreError&) {
    throw DamagedPacket();
  }
  if (!binding || binding->to_exchange) throw DamagedPacket();
  binding->destination = queue;
  binding->remove = in.remove();
  return std::move(*binding);
}

template <class T>
std::optional<T> unless_empty(const T& value) {
  return value == T() ? std::nullopt : std::optional(value);
}

void write_change(const ChangeQueue& command, peer::ChangeQueue& out) {
  if (command.attempts) out.set_attempts(*command.attempts);
  if (command.max) out.set_max(*command.max);
  if (command.backoff) out.set_backoff_ms(command.backoff->count());
  if (command.deadline) out.set_deadline_ms(command.deadline->count());
  if (command.ttl) out.set_ttl_ms(command.ttl->count());
  if (command.paused) out.set_paused(*command.paused);
}

ChangeQueue read_change(const peer::ChangeQueue& in, const std::string& queue) {
  return {.name = queue,
          .attempts = core::value_if(in.has_attempts(), in.attempts()),
          .max = core::value_if(in.has_max(), in.max()),
          .backoff = core::value_if(in.has_backoff_ms(), Duration(in.backoff_ms())),
          .deadline = core::value_if(in.has_deadline_ms(), Duration(in.deadline_ms())),
          .ttl = core::value_if(in.has_ttl_ms(), Duration(in.ttl_ms())),
          .paused = core::value_if(in.has_paused(), in.paused())};
}

void write_list_jobs(const ListJobs& command, peer::ListJobs& out) {
  out.set_state(command.state);
  out.set_after(command.after);
  if (command.count) out.set_count(*command.count);
  if (command.only_job) out.set_only_job(*command.only_job);
}

}  // namespace

std::optional<NamespaceIndex> read_namespace(const std::string& name, core::NamespaceTable& table) {
  if (name.empty()) return kRootNamespace;
  if (const core::Namespace* known = table.find(name)) return known->index;
  require_valid(!core::check_namespace_name(name));
  const core::Namespace* added = table.find_or_add(name);
  return added != nullptr ? std::optional(added->index) : std::nullopt;
}

void write_packed(const OwnedMessage& message, peer::Message& out) {
  out.mutable_packed()->reserve(message.size() + 32);
  store::put_tagged_message(*out.mutable_packed(), message);
}

void write_message(const OwnedMessage& message, peer::Message& out) {
  write_packed(message, out);
  if (!message.options) return;
  out.set_delay_ms(message.options->delay.count());
  if (!message.options->key.empty()) out.set_key(message.options->key);
  out.set_priority(static_cast<std::uint32_t>(message.options->priority));
}

OwnedMessage read_message(const peer::Message& in, const ClusterSettings& settings) {
  store::FieldReader reader(in.packed());
  OwnedMessage message = reader.message();
  require_valid(
      !reader.failed() && reader.at_end() && !core::check_stored_topic(message.topic) &&
      are_job_headers(message.headers) &&
      (message.speaker.empty() || core::is_fit_name(message.speaker)) &&
      (message.reply.empty() || !core::check_stored_topic(message.reply)) &&
      (message.envelope() == nullptr || is_valid_envelope(*message.envelope(), settings)));
  if (in.delay_ms() != 0 || !in.key().empty() || in.priority() != 0) {
    core::MessageOptions options{
        .delay = Duration(in.delay_ms()), .key = in.key(), .priority = in.priority()};
    if (message.envelope() != nullptr) options.envelope = *message.envelope();
    message.options = std::make_shared<core::MessageOptions>(std::move(options));
  }
  require_valid(!message.options || !validate(*message.options));
  return message;
}

void write_error(const Error& error, peer::Error& out) {
  out.set_code(static_cast<std::uint32_t>(error.code));
  out.set_text(error.text);
}

Error read_error(const peer::Error& in) {
  require_valid(in.code() <= static_cast<std::uint32_t>(ErrorCode::kWrongProtocol));
  Error error{static_cast<ErrorCode>(in.code()), in.text()};
  std::ranges::replace_if(error.text, [](unsigned char byte) { return byte < ' '; }, '?');
  return error;
}

void write_definition(const Definition& definition, peer::Definition& out) {
  out.set_key(definition.key);
  out.set_value(definition.value);
}

Definition read_definition(const peer::Definition& in) { return {in.key(), in.value()}; }

// The home holds every job until this broker has it, so that none is lost between the two.
void write_consume(const Consume& command, std::size_t scope_prefetch, peer::Consume& out) {
  out.set_tag(command.tag);
  out.set_prefetch(command.no_ack ? kMaxHeldPerClient : command.prefetch.value_or(0));
  out.set_scope(command.no_ack ? 0 : command.scope);
  out.set_exclusive(command.exclusive);
  out.set_only_prefetch(command.only_prefetch);
  out.set_scope_prefetch(static_cast<std::uint32_t>(scope_prefetch));
  out.set_kind(static_cast<std::uint32_t>(command.kind));
  out.set_priority(command.priority);
}

Consume read_consume(const peer::Consume& in, const std::string& queue) {
  require_valid(in.kind() <= static_cast<std::uint32_t>(Consume::Kind::kClaim));
  return {.name = queue,
          .tag = static_cast<core::Tag>(in.tag()),
          .prefetch = unless_empty(in.prefetch()),
          .scope = in.scope(),
          .exclusive = in.exclusive(),
          .only_prefetch = in.only_prefetch(),
          .kind = static_cast<Consume::Kind>(in.kind()),
          .priority = in.priority()};
}

void write_outcome(const Outcome& outcome, peer::Settle& out) {
  out.set_action(static_cast<std::uint32_t>(outcome.action));
  out.set_has_delay(outcome.delay.has_value());
  out.set_delay_ms(outcome.delay.value_or(Duration(0)).count());
  out.set_error(std::string(outcome.error));
}

Settle read_settle(const peer::Settle& in) {
  require_valid(in.action() <= static_cast<std::uint32_t>(Settle::Action::kReturn));
  Settle command{.deliveries = {in.deliveries().begin(), in.deliveries().end()},
                 .action = static_cast<Settle::Action>(in.action()),
                 .delay = core::value_if(in.has_delay(), Duration(in.delay_ms())),
                 .error = job_error(in.error())};
  require_valid(!check_range("delay", command.delay, Duration(0)));
  return command;
}

void write_command(const Command& command, peer::Request& out) {
  const auto write = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, DeclareQueue>) {
      out.mutable_declare()->set_passive(each.passive);
      out.mutable_declare()->set_pattern(each.pattern.value_or(""));
    } else if constexpr (kIsOneOf<T, Unbind>) {
      out.set_unbind(each.pattern);
    } else if constexpr (kIsOneOf<T, DeleteQueue>) {
      out.mutable_delete_queue()->set_as_owner(each.as_owner);
      out.mutable_delete_queue()->set_if_unused(each.if_unused);
      out.mutable_delete_queue()->set_if_empty(each.if_empty);
    } else if constexpr (kIsOneOf<T, Purge>) {
      out.mutable_purge()->set_as_owner(each.as_owner);
    } else if constexpr (kIsOneOf<T, Redrive>) {
      out.set_redrive(true);
    } else if constexpr (kIsOneOf<T, Peek>) {
      out.set_peek(each.count.value_or(0));
    } else if constexpr (kIsOneOf<T, Bind>) {
      write_definition(definition_of(each), *out.mutable_bind()->mutable_binding());
      out.mutable_bind()->set_remove(each.remove);
    } else if constexpr (kIsOneOf<T, Get>) {
      out.set_get(each.tag);
    } else if constexpr (kIsOneOf<T, ChangeQueue>) {
      write_change(each, *out.mutable_change());
    } else if constexpr (kIsOneOf<T, ListJobs>) {
      write_list_jobs(each, *out.mutable_list_jobs());
    } else if constexpr (kIsOneOf<T, ManageJob>) {
      out.mutable_manage_job()->set_job(each.job);
      out.mutable_manage_job()->set_is_deletion(each.action == ManageJob::Action::kDelete);
    } else if constexpr (kIsOneOf<T, SettleClaim>) {
      peer::SettleClaim& claim = *out.mutable_settle_claim();
      claim.set_client(each.receipt.client);
      write_outcome({each.settle.action, each.settle.delay, each.settle.error},
                    *claim.mutable_settle());
      claim.mutable_settle()->add_deliveries(each.receipt.delivery);
    }
  };
  std::visit(write, command);
}

Command read_command(const peer::Request& in, const std::string& queue) {
  switch (in.command_case()) {
    case peer::Request::kDeclare:
      require_valid(in.declare().pattern().empty() || !core::check_pattern(in.declare().pattern()));
      return DeclareQueue{.name = queue,
                          .pattern = unless_empty(in.declare().pattern()),
                          .passive = in.declare().passive()};
    case peer::Request::kUnbind:
      return Unbind{queue, in.unbind()};
    case peer::Request::kDeleteQueue:
      return DeleteQueue{.name = queue,
                         .as_owner = in.delete_queue().as_owner(),
                         .if_unused = in.delete_queue().if_unused(),
                         .if_empty = in.delete_queue().if_empty()};
    case peer::Request::kPurge:
      return Purge{queue, in.purge().as_owner()};
    case peer::Request::kRedrive:
      return Redrive{queue};
    case peer::Request::kPeek:
      return Peek{queue, unless_empty(in.peek())};
    case peer::Request::kBind:
      return read_bind(in.bind(), queue);
    case peer::Request::kConsume:
      return read_consume(in.consume(), queue);
    case peer::Request::kGet:
      return Get{queue, static_cast<core::Tag>(in.get())};
    case peer::Request::kChange:
      return read_change(in.change(), queue);
    case peer::Request::kListJobs: {
      const peer::ListJobs& list = in.list_jobs();
      return ListJobs{queue, list.state(), list.after(),
                      core::value_if(list.has_count(), list.count()),
                      core::value_if(list.has_only_job(), list.only_job())};
    }
    case peer::Request::kManageJob:
      return ManageJob{
          queue, in.manage_job().job(),
          in.manage_job().is_deletion() ? ManageJob::Action::kDelete : ManageJob::Action::kRetry};
    case peer::Request::kSettleClaim: {
      Settle settle = read_settle(in.settle_claim().settle());
      require_valid(settle.deliveries.size() == 1);
      const DeliveryId delivery = std::exchange(settle.deliveries, {}).front();
      return SettleClaim{{.client = in.settle_claim().client(), .delivery = delivery},
                         std::move(settle)};
    }
    default:
      throw DamagedPacket();
  }
}

void write_page(const JobPage& page, peer::JobPage& out) {
  for (const JobInfo& job : page.jobs) {
    peer::JobPage::Job& row = *out.add_jobs();
    row.set_id(job.id);
    row.set_queue(job.queue);
    row.set_status(static_cast<std::uint32_t>(job.status));
    peer::Message& message = *row.mutable_message();
    write_packed(job.message, message);
    message.set_key(job.key);
    message.set_priority(job.priority);
    message.set_attempts(job.attempts);
    message.set_delay_ms(job.due_in.count());
    row.set_age_ms(job.age.count());
    row.set_behind(job.behind);
    row.set_holder(job.holder);
    row.set_last_error(job.last_error);
    row.set_dead_reason(job.dead_reason);
    row.set_payload_size(job.payload_size);
  }
  out.set_next(page.next);
  out.set_waiting(page.counts.waiting);
  out.set_delayed(page.counts.delayed);
  out.set_held(page.counts.held);
}

JobPage read_page(const peer::JobPage& in, const ClusterSettings& settings) {
  require_valid(core::is_printable(in.next()));
  JobPage page{.next = in.next(), .counts = {in.waiting(), in.delayed(), in.held()}};
  for (const peer::JobPage::Job& row : in.jobs()) {
    require_valid(row.status() <= static_cast<std::uint32_t>(JobStatus::kDead) &&
                  row.age_ms() >= 0 && core::is_printable(row.queue()) &&
                  core::is_printable(row.holder()) && core::is_printable(row.dead_reason()));
    // An envelope has a priority of its own, which may be above those that the others have.
    peer::Message message = row.message();
    message.clear_priority();
    page.jobs.push_back({.id = row.id(),
                         .queue = row.queue(),
                         .status = static_cast<JobStatus>(row.status()),
                         .attempts = message.attempts(),
                         .key = message.key(),
                         .priority = static_cast<std::uint8_t>(row.message().priority()),
                         .age = Duration(row.age_ms()),
                         .due_in = Duration(message.delay_ms()),
                         .behind = row.behind(),
                         .holder = row.holder(),
                         .last_error = job_error(row.last_error()),
                         .dead_reason = row.dead_reason(),
                         .payload_size = row.payload_size(),
                         .message = read_message(message, settings)});
  }
  return page;
}

void write_user(const core::User& user, peer::User& out) {
  // No command for an engine needs the right to see presence.
  const auto& [publish, subscribe, queues, admin, max_connections, max_subscriptions, unlimited,
               manage, deny, monitor, presence] = user.rights;
  out.set_name(user.name);
  out.mutable_publish()->Add(publish.begin(), publish.end());
  out.mutable_subscribe()->Add(subscribe.begin(), subscribe.end());
  out.mutable_queues()->Add(queues.begin(), queues.end());
  out.set_admin(admin);
  out.set_max_connections(max_connections);
  out.set_max_subscriptions(max_subscriptions);
  out.set_unlimited(unlimited);
  out.mutable_manage()->Add(manage.begin(), manage.end());
  out.mutable_deny()->Add(deny.begin(), deny.end());
  out.set_monitor(monitor);
  out.set_is_from_token(user.is_from_token);
}

UserPtr read_user(const peer::User& in) {
  return std::make_shared<core::User>(
      core::User{.name = in.name(),
                 .rights = {read_patterns(in.publish()), read_patterns(in.subscribe()),
                            read_patterns(in.queues()), in.admin(), in.max_connections(),
                            in.max_subscriptions(), in.unlimited(), read_patterns(in.manage()),
                            read_patterns(in.deny()), in.monitor()},
                 .is_from_token = in.is_from_token()});
}

}  // namespace holler::engine
