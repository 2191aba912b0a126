#include "broker/protocols/amqp/codec/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/amqp/codec/table.h"

namespace holler::amqp {
namespace {

constexpr std::int64_t kMaxMilliseconds = core::Duration(std::chrono::days(3650)).count();
constexpr std::size_t kMaxCcKeys = 1000;

// Reads a table of arguments, and keeps the first error.
class ArgumentReader {
 public:
  // `ignored` is left with the names that are never looked for.
  explicit ArgumentReader(std::string_view table, std::vector<std::string>* ignored = nullptr)
      : table_(table), ignored_(ignored) {
    while (ignored != nullptr && !table.empty()) ignored->emplace_back(take_field(table).name);
  }

  Value find(std::string_view name) {
    if (ignored_ != nullptr) std::erase(*ignored_, name);
    return find_field(table_, name);
  }

  const Failure& failure() const { return failure_; }

  void refuse(std::string_view name, std::string_view why) {
    if (failure_) return;
    failure_ = {kPreconditionFailed, fmt::format("invalid arg '{}': {}", name, why)};
  }

  // Refuses each of these arguments unless it is absent, false or 0.
  void refuse_unsupported(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      const Value value = find(name);
      const bool is_off = value.type == 't' ? !value.is_true() : value.integer() == 0;
      if (value.type != 'V' && !is_off) refuse(name, "Holler does not have this");
    }
  }

  std::optional<std::uint64_t> number(std::string_view name, std::int64_t min = 0,
                                      std::int64_t max = INT64_MAX) {
    const Value value = find(name);
    if (value.type == 'V') return std::nullopt;
    const auto number = value.integer();
    if (number && *number >= min && *number <= max) return static_cast<std::uint64_t>(*number);
    refuse(name, fmt::format("it takes a whole number from {} to {}", min, max));
    return std::nullopt;
  }

  std::optional<core::Duration> time(std::string_view name, std::int64_t min) {
    const auto milliseconds = number(name, min, kMaxMilliseconds);
    return milliseconds ? std::optional(core::Duration(*milliseconds)) : std::nullopt;
  }

  // 0 is none.
  std::optional<core::Duration> consumer_timeout() {
    const std::optional<core::Duration> timeout = time("x-consumer-timeout", 0);
    return timeout == core::Duration(0) ? std::nullopt : timeout;
  }

  bool flag(std::string_view name) {
    const Value value = find(name);
    if (value.type != 'V' && value.type != 't' && value.integer() != 0)
      refuse(name, "it takes a boolean");
    return value.is_true();
  }

  std::optional<std::string> text(std::string_view name) {
    const Value value = find(name);
    if (value.text() && value.bytes.size() <= kMaxShortString) return std::string(value.bytes);
    if (value.type != 'V') refuse(name, "it takes a string of up to 255 bytes");
    return std::nullopt;
  }

  // Returns the index of the argument's value in `words`.
  std::optional<std::size_t> choice(std::string_view name,
                                    std::initializer_list<std::string_view> words) {
    const auto word = text(name);
    if (!word) return std::nullopt;
    const auto* found = std::ranges::find(words, *word);
    if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
    refuse(name, fmt::format("it takes {}, not {}", fmt::join(words, " or "), core::quote(*word)));
    return std::nullopt;
  }

 private:
  std::string_view table_;
  std::vector<std::string>* ignored_;
  Failure failure_;
};

// Equal values get equal strings, whatever their width. A number never equals a text.
std::optional<std::string> comparable_form(const Value& value) {
  if (value.type == 'V') return std::nullopt;
  if (value.text()) return std::string(value.bytes);
  const std::string mark(engine::kNonTextMark);
  if (value.integer() || value.type == 't') return mark + 'n' + *value.show();
  if (value.real()) return mark + 'r' + *value.show();
  return mark + value.type + std::string(value.bytes);
}

// Reverses comparable_form().
void add_comparable(TableWriter& table, std::string_view name, std::string_view form) {
  if (form.size() <= engine::kNonTextMark.size() || !form.starts_with(engine::kNonTextMark)) {
    table.text(name, form);
    return;
  }
  const char type = form[engine::kNonTextMark.size()];
  const std::string rest(form.substr(engine::kNonTextMark.size() + 1));
  if (type == 'n' && (rest == "true" || rest == "false")) {
    table.flag(name, rest == "true");
  } else if (type == 'n') {
    table.integer(name, std::strtoll(rest.c_str(), nullptr, 10));
  } else if (type == 'r') {
    table.integer(name, std::bit_cast<std::int64_t>(std::strtod(rest.c_str(), nullptr)), 'd');
  } else if (is_table(TableWriter().add(name, {type, rest}).bytes()) &&
             (type == 'F' || type == 'A')) {
    table.add(name, {type, rest});
  } else {
    table.text(name, form);  // A text that only looks like one of the others.
  }
}

}  // namespace

// Clients write milliseconds as a whole number, a real one or a text.
std::optional<core::Duration> read_delay(const Value& value) {
  std::optional<double> milliseconds = value.real();
  if (const auto whole = value.integer()) milliseconds = static_cast<double>(*whole);
  if (const auto text = value.text()) {
    const std::string_view trimmed = core::trim_blanks(*text);
    if (const auto number = core::parse_number(trimmed))
      milliseconds = static_cast<double>(*number);
    if (const auto time = core::parse_duration(trimmed))
      milliseconds = static_cast<double>(time->count());
  }
  const bool is_in_range =
      milliseconds && *milliseconds >= 0 && *milliseconds <= static_cast<double>(kMaxMilliseconds);
  if (!is_in_range) return std::nullopt;
  return core::Duration(static_cast<std::int64_t>(*milliseconds));
}

Failure read_arguments(const QueueDeclare& method, QueueArguments& result,
                       std::vector<std::string>* ignored) {
  ArgumentReader arguments(method.arguments, ignored);
  result.durable = method.durable;
  result.exclusive = method.exclusive;
  result.auto_delete = method.auto_delete;
  result.message_ttl = arguments.time("x-message-ttl", 0);
  result.expires = arguments.time("x-expires", 1);
  result.max_length = arguments.number("x-max-length");
  result.max_bytes = arguments.number("x-max-length-bytes");
  result.dead_letter_exchange = arguments.text("x-dead-letter-exchange");
  result.dead_letter_key = arguments.text("x-dead-letter-routing-key");
  result.max_priority = arguments.number("x-max-priority", 0, UINT8_MAX);
  result.unlimited_deliveries = arguments.find("x-delivery-limit").integer().value_or(0) < 0;
  if (!result.unlimited_deliveries) result.delivery_limit = arguments.number("x-delivery-limit");
  if (const auto overflow =
          arguments.choice("x-overflow", {"drop-head", "reject-publish", "reject-publish-dlx"})) {
    result.overflow = static_cast<QueueArguments::Overflow>(*overflow);
  }
  if (result.dead_letter_key && !result.dead_letter_exchange) {
    arguments.refuse("x-dead-letter-routing-key", "it needs x-dead-letter-exchange");
  }
  if (arguments.choice("x-queue-type", {"classic", "quorum"}) == 1U) {
    result.quorum = true;
    if (!method.durable || method.exclusive || method.auto_delete) {
      arguments.refuse("x-queue-type", "a quorum queue is durable, not exclusive or auto-delete");
    }
  }
  result.lazy = arguments.choice("x-queue-mode", {"default", "lazy"}) == 1U;
  result.at_least_once =
      arguments.choice("x-dead-letter-strategy", {"at-most-once", "at-least-once"}) == 1U;
  result.single_active_consumer = arguments.flag("x-single-active-consumer");
  result.consumer_timeout = arguments.consumer_timeout();
  arguments.refuse_unsupported(
      {"x-max-age", "x-stream-max-segment-size-bytes", "x-message-deduplication"});
  return arguments.failure();
}

Failure read_arguments(const ExchangeDeclare& method, engine::ExchangeSpec& result,
                       std::vector<std::string>* ignored) {
  using engine::kExchangeKindNames;
  ArgumentReader arguments(method.arguments, ignored);
  const bool delays = method.type == "x-delayed-message";
  const std::string type =
      delays ? arguments.text("x-delayed-type").value_or("") : std::string(method.type);
  const auto* kind = std::ranges::find(kExchangeKindNames, type);
  if (kind == kExchangeKindNames.end()) {
    if (!delays) return Error{kCommandInvalid, "unknown exchange type " + core::quote(type)};
    arguments.refuse("x-delayed-type", "it takes direct, fanout, topic or headers");
    return arguments.failure();
  }
  result = {.kind = static_cast<engine::ExchangeSpec::Kind>(kind - kExchangeKindNames.begin()),
            .durable = method.durable,
            .auto_delete = method.auto_delete,
            .internal = method.internal,
            .alternate = arguments.text("alternate-exchange"),
            .delays = delays};
  return arguments.failure();
}

std::string write_arguments(const QueueArguments& arguments) {
  constexpr auto kOverflows =
      std::to_array<std::string_view>({"drop-head", "reject-publish", "reject-publish-dlx"});
  TableWriter table;
  const auto time = [&](std::string_view name, std::optional<core::Duration> value) {
    if (value) table.integer(name, value->count());
  };
  const auto number = [&](std::string_view name, std::optional<std::uint64_t> value) {
    if (value) table.integer(name, static_cast<std::int64_t>(*value));
  };
  time("x-message-ttl", arguments.message_ttl);
  time("x-expires", arguments.expires);
  time("x-consumer-timeout", arguments.consumer_timeout);
  number("x-max-length", arguments.max_length);
  number("x-max-length-bytes", arguments.max_bytes);
  number("x-max-priority", arguments.max_priority);
  number("x-delivery-limit", arguments.delivery_limit);
  if (arguments.unlimited_deliveries) table.integer("x-delivery-limit", -1);
  if (arguments.overflow)
    table.text("x-overflow", kOverflows.at(static_cast<std::size_t>(*arguments.overflow)));
  if (arguments.dead_letter_exchange)
    table.text("x-dead-letter-exchange", *arguments.dead_letter_exchange);
  if (arguments.dead_letter_key)
    table.text("x-dead-letter-routing-key", *arguments.dead_letter_key);
  if (arguments.at_least_once) table.text("x-dead-letter-strategy", "at-least-once");
  if (arguments.quorum) table.text("x-queue-type", "quorum");
  if (arguments.lazy) table.text("x-queue-mode", "lazy");
  if (arguments.single_active_consumer) table.flag("x-single-active-consumer", true);
  return table.bytes();
}

std::string write_arguments(const engine::ExchangeSpec& spec) {
  TableWriter table;
  if (spec.alternate) table.text("alternate-exchange", *spec.alternate);
  if (spec.delays) table.text("x-delayed-type", type_of({.kind = spec.kind}));
  return table.bytes();
}

std::string_view type_of(const engine::ExchangeSpec& spec) {
  return spec.delays ? "x-delayed-message"
                     : engine::kExchangeKindNames.at(static_cast<std::size_t>(spec.kind));
}

Failure read_arguments(const BasicConsume& method, engine::Consume& result) {
  ArgumentReader arguments(method.arguments);
  result.priority =
      static_cast<std::int32_t>(arguments.number("x-priority", INT32_MIN, INT32_MAX).value_or(0));
  result.deadline = arguments.consumer_timeout();
  arguments.refuse_unsupported({"x-credit", "x-stream-offset", "x-stream-filter"});
  return arguments.failure();
}

Failure read_options(std::string_view headers, core::MessageOptions& options,
                     std::optional<std::string>& others) {
  constexpr std::string_view kPrefix = "holler-";
  const auto is_option = [&](std::string_view name, std::string_view option) {
    return core::equal_ignoring_case(name.substr(0, kPrefix.size()), kPrefix) &&
           core::equal_ignoring_case(name.substr(kPrefix.size()), option);
  };
  std::vector<Field> rest;
  bool has_options = false;
  while (!headers.empty()) {
    const Field field = take_field(headers);
    const auto refuse = [&](std::string_view expected) {
      return Error{kPreconditionFailed,
                   fmt::format("invalid message: {} takes {}", field.name, expected)};
    };
    const bool is_id = is_option(field.name, "id");
    if (is_id || is_option(field.name, "key")) {
      const std::optional<std::string> text = field.value.show();
      if (!text || text->empty() || text->size() > kMaxShortString)
        return refuse("a text of 1 to 255 bytes, or a number");
      (is_id ? options.id : options.key) = *text;
    } else if (is_option(field.name, "delay")) {
      const std::optional<core::Duration> delay = read_delay(field.value);
      if (!delay) return refuse("milliseconds, or a text such as 30s, up to 3650d");
      options.set_delay(*delay);
    } else {
      rest.push_back(field);
      continue;
    }
    has_options = true;
  }
  if (!has_options) return std::nullopt;
  TableWriter table;
  for (const auto& [name, value] : rest) table.add(name, value);
  others = table.bytes();
  return std::nullopt;
}

Failure read_expiration(std::string_view text, std::optional<core::Duration>& expiration) {
  std::int64_t milliseconds = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, milliseconds).ptr != end || milliseconds < 0 ||
      milliseconds > kMaxMilliseconds) {
    return Error{kPreconditionFailed,
                 fmt::format("invalid expiration {}: it takes from 0 to {} milliseconds",
                             core::quote(text), kMaxMilliseconds)};
  }
  expiration = core::Duration(milliseconds);
  return std::nullopt;
}

Failure read_cc_keys(std::string_view headers, std::vector<std::string>& keys) {
  for (const std::string_view name : {"CC", "BCC"}) {
    const Value value = find_field(headers, name);
    bool is_valid = value.type == 'V' || value.type == 'A';
    for (std::string_view array = value.array(); is_valid && !array.empty();) {
      const auto key = take_value(array).text();
      is_valid = key && key->size() <= kMaxShortString && keys.size() < kMaxCcKeys;
      if (is_valid) keys.emplace_back(*key);
    }
    if (!is_valid) {
      return Error{kPreconditionFailed,
                   fmt::format("invalid message: {} takes an array of up to {} routing keys", name,
                               kMaxCcKeys)};
    }
  }
  return std::nullopt;
}

engine::Fields to_fields(std::string_view table) {
  engine::Fields fields;
  while (!table.empty()) {
    const Field field = take_field(table);
    fields.push_back({std::string(field.name), comparable_form(field.value)});
  }
  return fields;
}

std::string from_fields(const engine::Fields& fields) {
  TableWriter table;
  for (const auto& [name, value] : fields) {
    if (value) {
      add_comparable(table, name, *value);
    } else {
      table.add(name, {});
    }
  }
  return table.bytes();
}

engine::Fields header_fields(std::string_view properties) {
  Properties decoded;
  if (!decode_properties(properties, decoded)) return {};
  const std::string_view headers = decoded.headers.value_or("");
  engine::Fields fields = to_fields(headers);
  std::erase_if(fields, [](const engine::Field& field) {
    return field.name == "BCC" || field.name == engine::kExtraKeyField ||
           field.name == engine::kDelayField;
  });
  if (const auto delay = read_delay(find_field(headers, "x-delay"))) {
    fields.push_back({std::string(engine::kDelayField), std::to_string(delay->count())});
  }
  std::vector<std::string> keys;
  read_cc_keys(headers, keys);
  for (std::string& key : keys) {
    fields.push_back({std::string(engine::kExtraKeyField), std::move(key)});
  }
  return fields;
}

}  // namespace holler::amqp
