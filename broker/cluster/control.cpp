#include "broker/cluster/control.h"

#include <algorithm>

#include "broker/core/topic/topic.h"
#include "stream.pb.h"

namespace holler::cluster {
namespace {

using State = session::BrokerStatus::State;

// A console asks every second, and each reply pushes older messages out of the stream.
constexpr std::size_t kMaxReplyRowBytes = 256 * core::kKiB;
constexpr std::size_t kReplyRowFraming = 4;

void write_row(const session::ConnectionInfo& row, stream::Connection& out) {
  out.set_id(row.id);
  out.set_name(row.name);
  out.set_user(row.user);
  out.set_protocol(row.protocol);
  out.set_address(row.address);
  out.set_admitted(row.admitted);
  out.set_age_seconds(row.age.count());
  out.set_subscriptions(row.subscriptions);
  out.set_backlog(row.backlog);
  out.set_publishers_waiting(row.publishers_waiting);
  out.set_paused(row.paused);
}

void write_row(const std::pair<std::string, std::size_t>& row, stream::Count& out) {
  out.set_name(row.first);
  out.set_value(row.second);
}

void write_row(const session::TopicTraffic& row, stream::Traffic& out) {
  out.set_topic(row.topic);
  out.set_messages(row.messages);
  out.set_bytes(row.bytes);
}

// Returns how many did not fit.
std::size_t write_rows(const auto& rows, auto& out) {
  std::size_t bytes = 0;
  for (const auto& row : rows) {
    if (bytes >= kMaxReplyRowBytes) break;
    auto& added = *out.Add();
    write_row(row, added);
    bytes += added.ByteSizeLong() + kReplyRowFraming;
  }
  return rows.size() - static_cast<std::size_t>(out.size());
}

}  // namespace

std::string as_printable_word(std::string text) {
  const auto is_unfit = [](unsigned char byte) {
    return byte <= ' ' || byte > '~' || byte == '"' || byte == '\\';
  };
  std::ranges::replace_if(text, is_unfit, '?');
  return text;
}

OutgoingEntry write_heartbeat(const session::BrokerStatus& status) {
  stream::Description description;
  stream::Heartbeat& out = *description.mutable_heartbeat();
  out.set_name(status.name);
  out.set_release(status.release);
  out.set_draining(status.state == State::kDraining);
  for (const auto& [name, value] : status.figures) {
    stream::Count& figure = *out.add_figures();
    figure.set_name(name);
    figure.set_value(value);
  }
  return {description.SerializeAsString()};
}

std::optional<session::BrokerStatus> read_heartbeat(const Entry& entry) {
  if (!entry.description().has_heartbeat()) return std::nullopt;
  const stream::Heartbeat& in = entry.description().heartbeat();
  session::BrokerStatus status{.id = entry.header().sender,
                               .name = as_printable_word(in.name()),
                               .release = as_printable_word(in.release()),
                               .state = in.draining() ? State::kDraining : State::kServing};
  for (const stream::Count& figure : in.figures()) {
    status.figures.emplace_back(as_printable_word(figure.name()), figure.value());
  }
  return status;
}

OutgoingEntry write_marker(const Marker& marker) {
  stream::Description description;
  stream::Marker& out = *description.mutable_marker();
  out.set_token(marker.token);
  out.set_client(marker.client);
  out.set_other_broker(marker.other_broker);
  out.set_other_client(marker.other_client);
  out.set_shard(marker.shard);
  out.set_shard_count(marker.shard_count);
  return {.encoded_description = description.SerializeAsString(), .is_read_back = true};
}

bool is_marker(const Entry& entry) {
  return entry.description().has_marker() && entry.batch_count() == 0;
}

std::optional<Marker> read_marker(const Entry& entry) {
  const stream::Marker& in = entry.description().marker();
  if (!is_marker(entry) || in.shard() >= in.shard_count() ||
      in.shard_count() > Marker::kMaxShardCount) {
    return std::nullopt;
  }
  return Marker{in.token(),        in.client(), in.other_broker(),
                in.other_client(), in.shard(),  in.shard_count()};
}

OutgoingEntry write_goodbye() {
  stream::Description description;
  description.set_goodbye(true);
  return {description.SerializeAsString()};
}

bool is_goodbye(const Entry& entry) { return entry.description().goodbye(); }

bool is_question_or_reply(const Entry& entry) {
  return entry.description().has_question() || entry.description().has_reply();
}

OutgoingEntry write_question(const SurveyQuestion& question) {
  stream::Description description;
  stream::Question& out = *description.mutable_question();
  out.set_kind(static_cast<std::uint32_t>(question.kind));
  out.set_filter(question.filter);
  out.set_connection(question.connection);
  for (const std::uint64_t broker : question.brokers) out.add_brokers(broker);
  out.set_id(question.id);
  out.set_namespace_name(question.namespace_name);
  out.set_includes_unplaced(question.includes_unplaced);
  out.set_wants_snapshot(question.wants_snapshot);
  return {description.SerializeAsString()};
}

std::optional<SurveyQuestion> read_question(const Entry& entry) {
  const stream::Question& in = entry.description().question();
  if (!entry.description().has_question() ||
      in.kind() > static_cast<std::uint32_t>(SurveyQuestion::Kind::kRoundTrip)) {
    return std::nullopt;
  }
  if (!in.filter().empty() && core::check_pattern(in.filter())) return std::nullopt;
  return SurveyQuestion{static_cast<SurveyQuestion::Kind>(in.kind()),
                        in.filter(),
                        in.connection(),
                        {in.brokers().begin(), in.brokers().end()},
                        in.id(),
                        in.namespace_name(),
                        in.includes_unplaced(),
                        in.wants_snapshot()};
}

OutgoingEntry write_reply(const SurveyReply& reply) {
  stream::Description description;
  stream::Reply& out = *description.mutable_reply();
  out.set_omitted(reply.omitted + write_rows(reply.connections, *out.mutable_connections()) +
                  write_rows(reply.topics, *out.mutable_topics()));
  write_rows(reply.traffic, *out.mutable_traffic());
  out.set_has_kicked(reply.has_kicked);
  out.set_to_broker(reply.to_broker);
  out.set_question(reply.question);
  return {description.SerializeAsString()};
}

std::optional<SurveyReply> read_reply(const Entry& entry, std::uint64_t own_broker) {
  const stream::Reply& in = entry.description().reply();
  if (!entry.description().has_reply() || in.to_broker() != own_broker) return std::nullopt;
  SurveyReply reply{.omitted = in.omitted(),
                    .has_kicked = in.has_kicked(),
                    .to_broker = own_broker,
                    .question = in.question()};
  for (const stream::Connection& row : in.connections()) {
    reply.connections.push_back({.id = row.id(),
                                 .name = row.name(),
                                 .user = row.user(),
                                 .protocol = row.protocol(),
                                 .address = row.address(),
                                 .admitted = row.admitted(),
                                 .age = std::chrono::seconds(row.age_seconds()),
                                 .subscriptions = row.subscriptions(),
                                 .backlog = row.backlog(),
                                 .publishers_waiting = row.publishers_waiting(),
                                 .paused = row.paused(),
                                 .broker = entry.header().sender});
  }
  for (const stream::Count& row : in.topics()) reply.topics.emplace_back(row.name(), row.value());
  for (const stream::Traffic& row : in.traffic())
    reply.traffic.push_back({row.topic(), row.messages(), row.bytes()});
  return reply;
}

}  // namespace holler::cluster
