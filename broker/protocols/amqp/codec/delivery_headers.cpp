#include "broker/protocols/amqp/codec/delivery_headers.h"

#include <algorithm>
#include <array>

#include "broker/core/topic/topic.h"
#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/amqp/codec/table.h"
#include "broker/protocols/amqp/codec/translation.h"

namespace holler::amqp {
namespace {

std::string_view reason_of(const core::Death& death) {
  constexpr auto kReasons =
      std::to_array<std::string_view>({"rejected", "expired", "maxlen", "delivery_limit"});
  return kReasons.at(static_cast<std::size_t>(death.reason));
}

bool is_entry_for(const Value& entry, const core::Death& death) {
  return find_field(entry.table(), "queue").text() == death.queue &&
         find_field(entry.table(), "reason").text() == reason_of(death);
}

// `earlier` is the x-death array that the message was published with.
void append_death(std::string& array, const core::Death& death, std::string_view earlier) {
  std::uint64_t count = death.count;
  while (!earlier.empty()) {
    const Value entry = take_value(earlier);
    if (!is_entry_for(entry, death)) continue;
    count += static_cast<std::uint64_t>(find_field(entry.table(), "count").integer().value_or(1));
  }
  std::string keys;
  append_value(keys, {'S', death.key});
  const auto time = std::chrono::floor<std::chrono::seconds>(death.time.time_since_epoch());
  TableWriter entry;
  entry.integer("count", static_cast<std::int64_t>(count))
      .text("reason", reason_of(death))
      .text("queue", death.queue)
      .integer("time", time.count(), 'T')
      .text("exchange", death.exchange)
      .add("routing-keys", {'A', keys});
  if (death.expiration) {
    entry.text("original-expiration", std::to_string(death.expiration->count()));
  }
  append_value(array, {'F', entry.bytes()});
}

// Replaces the header `name`: `add` is given the other headers, and appends the new one.
std::string with_header(std::string_view properties, std::string_view name, const auto& add) {
  Properties decoded;
  if (!decode_properties(properties, decoded)) decoded = {};
  TableWriter headers = without_fields(decoded.headers.value_or(""), {name});
  add(headers);
  decoded.headers = headers.bytes();
  return encode_properties(decoded);
}

}  // namespace

std::string with_death_headers(std::string_view properties,
                               const std::vector<core::Death>& deaths) {
  Properties decoded;
  if (!decode_properties(properties, decoded)) decoded = {};
  const std::string_view old_headers = decoded.headers.value_or("");
  std::string_view earlier = find_field(old_headers, "x-death").array();

  TableWriter headers = without_fields(old_headers, {"x-death", "x-last-death-exchange",
                                                     "x-last-death-queue", "x-last-death-reason"});
  std::string entries;
  for (const core::Death& death : deaths) append_death(entries, death, earlier);
  while (!earlier.empty()) {
    const Value entry = take_value(earlier);
    if (std::ranges::none_of(deaths,
                             [&](const auto& death) { return is_entry_for(entry, death); })) {
      append_value(entries, entry);
    }
  }
  headers.add("x-death", {'A', entries});
  const auto first = std::ranges::find_if(deaths, &core::Death::is_first);
  if (first != deaths.end() && find_field(old_headers, "x-first-death-reason").type == 'V') {
    headers.text("x-first-death-exchange", first->exchange)
        .text("x-first-death-queue", first->queue)
        .text("x-first-death-reason", reason_of(*first));
  }
  const core::Death& last = deaths.front();
  headers.text("x-last-death-exchange", last.exchange)
      .text("x-last-death-queue", last.queue)
      .text("x-last-death-reason", reason_of(last));

  decoded.headers = headers.bytes();
  decoded.expiration.reset();
  return encode_properties(decoded);
}

std::string with_spent_delay(std::string_view properties) {
  Properties decoded;
  if (!decode_properties(properties, decoded)) return std::string(properties);
  const auto delay = read_delay(find_field(decoded.headers.value_or(""), "x-delay"));
  if (!delay) return std::string(properties);
  return with_header(properties, "x-delay", [&](TableWriter& headers) {
    // pika reads the wider type as unsigned.
    headers.integer("x-delay", -delay->count(), delay->count() <= INT32_MAX ? 'I' : 'l');
  });
}

std::string with_delivery_count(std::string_view properties, std::int64_t count) {
  constexpr std::string_view kName = "x-delivery-count";
  return with_header(properties, kName, [&](TableWriter& rest) { rest.integer(kName, count); });
}

std::string with_dead_reason(std::string_view properties, const core::Header& reason) {
  return with_header(properties, reason.name,
                     [&](TableWriter& rest) { rest.text(reason.name, reason.value); });
}

std::string without_bcc(std::string_view properties) {
  Properties decoded;
  if (!decode_properties(properties, decoded) || !decoded.headers) return std::string(properties);
  const TableWriter headers = without_fields(*decoded.headers, {"BCC"});
  decoded.headers = headers.bytes();
  return encode_properties(decoded);
}

std::string_view properties_of(const engine::JobDelivery& job, std::string& buffer) {
  const core::OwnedMessage& content = job.message;
  const core::Envelope* envelope = content.envelope();
  std::string_view properties;
  if (envelope != nullptr) properties = envelope->properties;
  if (properties.empty()) {
    properties = buffer = to_properties(content.view());
  } else if (job.queue.ends_with(core::kDeadSuffix) && !content.headers.empty()) {
    std::string_view headers = content.headers;
    const core::Header first = core::take_header(headers);
    if (first.name == "dead-reason") properties = buffer = with_dead_reason(properties, first);
  }
  if (job.reports_attempts && job.attempt > 1) {
    properties = buffer = with_delivery_count(properties, job.attempt - 1);
  }
  if (envelope != nullptr && envelope->was_delayed)
    properties = buffer = with_spent_delay(properties);
  if (envelope == nullptr || envelope->deaths.empty()) return properties;
  return buffer = with_death_headers(properties, envelope->deaths);
}

}  // namespace holler::amqp
