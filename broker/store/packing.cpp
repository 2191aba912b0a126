#include "broker/store/packing.h"

#include <record_tail.pb.h>

#include <memory>
#include <stdexcept>
#include <utility>

namespace holler::store {
namespace {

void put_duration(std::string& out, Duration duration) {
  put_number(out, static_cast<std::uint64_t>(duration.count()));
}

void put_fixed_fields(std::string& out, const OwnedMessage& message) {
  put_bytes(out, message.topic);
  put_bytes(out, message.payload);
  put_bytes(out, message.headers);
  put_bytes(out, message.reply);
}

void fill_stored(stored::Envelope& out, const Envelope& envelope) {
  if (!envelope.exchange.empty()) out.set_exchange(envelope.exchange);
  if (!envelope.key.empty()) out.set_key(envelope.key);
  if (!envelope.properties.empty()) out.set_properties(envelope.properties);
  if (envelope.expiration) out.set_expiration(envelope.expiration->count());
  if (envelope.priority != 0) out.set_priority(envelope.priority);
  if (envelope.delay != Duration(0)) out.set_delay(envelope.delay.count());
  if (envelope.was_delayed) out.set_was_delayed(true);
  for (const Death& death : envelope.deaths) {
    stored::Death& added = *out.add_deaths();
    added.set_queue(death.queue);
    added.set_reason(static_cast<std::uint32_t>(death.reason));
    added.set_count(death.count);
    added.set_is_first(death.is_first);
    added.set_time(death.time.time_since_epoch().count());
    added.set_exchange(death.exchange);
    added.set_key(death.key);
    if (death.expiration) added.set_expiration(death.expiration->count());
  }
}

std::optional<Duration> expiration_of(const auto& stored) {
  return stored.has_expiration() ? std::optional(Duration(stored.expiration())) : std::nullopt;
}

// Null if it holds a value that no broker writes.
std::optional<Envelope> take_stored(stored::Envelope& in) {
  Envelope envelope{std::move(*in.mutable_exchange()), std::move(*in.mutable_key()),
                    std::move(*in.mutable_properties()), expiration_of(in),
                    static_cast<std::uint8_t>(in.priority())};
  envelope.delay = Duration(in.delay());
  envelope.was_delayed = in.was_delayed();
  for (const stored::Death& death : in.deaths()) {
    if (death.reason() > static_cast<std::uint32_t>(Death::Reason::kOutOfAttempts)) {
      return std::nullopt;
    }
    envelope.deaths.push_back(
        {std::string(death.queue()), static_cast<Death::Reason>(death.reason()), death.count(),
         death.is_first(), Time(Duration(death.time())), std::string(death.exchange()),
         std::string(death.key()), expiration_of(death)});
  }
  return envelope;
}

}  // namespace

void put_number(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out.push_back(static_cast<char>(number | 0x80));
  out.push_back(static_cast<char>(number));
}

void put_bytes(std::string& out, std::string_view bytes) {
  put_number(out, bytes.size());
  if (!bytes.empty()) out.append(bytes);
}

void put_optional(std::string& out, const std::optional<Duration>& duration) {
  put_number(out, duration.has_value());
  if (duration) put_duration(out, *duration);
}

void put_optional(std::string& out, const std::optional<std::string>& bytes) {
  put_number(out, bytes.has_value());
  if (bytes) put_bytes(out, *bytes);
}

void put_tagged_message(std::string& out, const OwnedMessage& message) {
  put_fixed_fields(out, message);
  if (message.envelope() == nullptr && message.speaker.empty()) return;
  stored::RecordTail tail;
  if (message.envelope() != nullptr) fill_stored(*tail.mutable_envelope(), *message.envelope());
  if (!message.speaker.empty()) tail.set_speaker(message.speaker);
  out.append(kLayoutEscape);
  if (!tail.AppendToString(&out)) throw std::length_error("a message is too large to store");
}

std::uint64_t FieldReader::number() {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    number |= (byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  failed_ = true;
  return 0;
}

std::string_view FieldReader::bytes() {
  const std::uint64_t size = number();
  if (size > rest_.size()) {
    failed_ = true;
    rest_ = {};
    return {};
  }
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::optional<Duration> FieldReader::optional_duration() {
  return flag() ? std::optional(duration()) : std::nullopt;
}

std::optional<std::string> FieldReader::optional_text() {
  return flag() ? std::optional(text()) : std::nullopt;
}

OwnedMessage FieldReader::message() {
  OwnedMessage message{text(), text(), text(), text()};
  if (rest_.starts_with(kLayoutEscape)) {
    read_tail(message);
  } else if (!at_end()) {
    message.options = core::options_with(positional_envelope());
  }
  return message;
}

void FieldReader::read_tail(OwnedMessage& message) {
  const std::string_view bytes = std::exchange(rest_, {}).substr(kLayoutEscape.size());
  stored::RecordTail tail;
  failed_ |= !tail.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  message.speaker = tail.speaker();
  if (failed_ || !tail.has_envelope()) return;
  std::optional<Envelope> envelope = take_stored(*tail.mutable_envelope());
  failed_ = !envelope;
  if (envelope) message.options = core::options_with(std::move(*envelope));
}

Envelope FieldReader::positional_envelope() {
  Envelope envelope{text(), text(), text(), optional_duration(),
                    static_cast<std::uint8_t>(number())};
  for (std::uint64_t left = number(); left > 0 && !failed_; --left) {
    envelope.deaths.push_back({text(), choice(Death::Reason::kOutOfAttempts), number(), flag(),
                               Time(duration()), text(), text(), optional_duration()});
  }
  return envelope;
}

}  // namespace holler::store
