#include "broker/engine/catalog/definitions.h"

#include <utility>

#include "broker/store/packing.h"
#include "broker/store/store.h"

namespace holler::engine {
namespace {

constexpr char kBindingKind = 'b';
constexpr char kExchangeKind = 'e';
constexpr char kQueueKind = 'q';
constexpr char kDefinitionVersion = 1;
constexpr std::string_view kQuorumWord = "quorum";
constexpr std::string_view kAtLeastOnceWord = " at-least-once";
constexpr std::string_view kUnlimitedWord = " unlimited-deliveries";

bool take_word(std::string& words, std::string_view word) {
  const std::size_t at = words.find(word);
  if (at != std::string::npos) words.erase(at, word.size());
  return at != std::string::npos;
}

void read_words(std::string words, QueueTraits& traits) {
  traits.quorum = take_word(words, kQuorumWord);
  traits.at_least_once = take_word(words, kAtLeastOnceWord);
  traits.unlimited_deliveries = take_word(words, kUnlimitedWord);
  traits.other = std::move(words);
}

void put_list(std::string& out, const std::vector<std::string>& list) {
  put_number(out, list.size());
  for (const std::string& each : list) put_bytes(out, each);
}

std::vector<std::string> read_list(FieldReader& in) {
  std::vector<std::string> list;
  for (std::uint64_t left = in.number(); left > 0 && !in.failed(); --left) {
    list.push_back(in.text());
  }
  return list;
}

[[noreturn]] void refuse_definition() {
  throw StoreError(StoreError::Kind::kUnknown,
                   "the store has an exchange, binding or queue that is damaged, or needs a newer "
                   "Holler");
}

FieldReader value_of(const Definition& definition) {
  if (!definition.value.starts_with(kDefinitionVersion)) refuse_definition();
  return FieldReader(std::string_view(definition.value).substr(1));
}

void expect_end(const FieldReader& in) {
  if (in.failed() || !in.at_end()) refuse_definition();
}

}  // namespace

std::string words_of(const QueueTraits& traits) {
  std::string words(traits.quorum ? kQuorumWord : "");
  words += traits.other;
  if (traits.at_least_once) words += kAtLeastOnceWord;
  if (traits.unlimited_deliveries) words += kUnlimitedWord;
  return words;
}

Definition definition_of(const Plain& queue) {
  const QueueTraits& traits = queue.traits;
  std::string out(1, kDefinitionVersion);
  for (const bool flag : {traits.durable, traits.exclusive, traits.auto_delete}) {
    put_number(out, flag);
  }
  put_optional(out, traits.message_ttl);
  put_optional(out, traits.expires);
  put_optional(out, traits.max_length);
  put_optional(out, traits.max_bytes);
  put_number(out, traits.overflow.has_value());
  if (traits.overflow) put_number(out, static_cast<std::uint64_t>(*traits.overflow));
  put_optional(out, traits.dead_letter_exchange);
  put_optional(out, traits.dead_letter_key);
  put_optional(out, traits.max_priority);
  put_optional(out, traits.delivery_limit);
  put_bytes(out, words_of(traits));
  put_number(out, queue.declarer.has_value());
  if (queue.declarer) {
    put_bytes(out, queue.declarer->name);
    put_list(out, queue.declarer->rights.publish);
    put_list(out, queue.declarer->rights.queues);
  }
  return {kQueueKind + queue.name, std::move(out)};
}

std::optional<Plain> read_plain(const Definition& definition) {
  if (!definition.key.starts_with(kQueueKind)) return std::nullopt;
  FieldReader in = value_of(definition);
  Plain queue{definition.key.substr(1),
              {in.flag(), in.flag(), in.flag(), in.optional_duration(), in.optional_duration(),
               in.optional_number(), in.optional_number(),
               in.flag() ? std::optional(in.choice(QueueTraits::Overflow::kRejectAndDeadLetter))
                         : std::nullopt,
               in.optional_text(), in.optional_text(), in.optional_number(), in.optional_number()}};
  read_words(in.text(), queue.traits);
  if (in.flag()) {
    queue.declarer = {.name = in.text(),
                      .rights = {.publish = read_list(in), .queues = read_list(in)}};
  }
  expect_end(in);
  return queue;
}

Definition definition_of(const DeclareExchange& exchange) {
  const ExchangeTraits& traits = exchange.traits;
  std::string out(1, kDefinitionVersion);
  put_number(out, static_cast<std::uint64_t>(traits.kind));
  for (const bool flag : {traits.durable, traits.auto_delete, traits.internal}) {
    put_number(out, flag);
  }
  put_optional(out, traits.alternate);
  return {kExchangeKind + exchange.name, std::move(out)};
}

std::optional<DeclareExchange> read_exchange(const Definition& definition) {
  if (!definition.key.starts_with(kExchangeKind)) return std::nullopt;
  FieldReader in = value_of(definition);
  DeclareExchange exchange{definition.key.substr(1),
                           {in.choice(ExchangeTraits::Kind::kHeaders), in.flag(), in.flag(),
                            in.flag(), in.optional_text()}};
  expect_end(in);
  return exchange;
}

// All of a binding tells it from others, so all of it is the key.
Definition definition_of(const Bind& binding) {
  std::string key(1, kBindingKind);
  put_bytes(key, binding.source);
  put_bytes(key, binding.destination);
  put_number(key, binding.to_exchange);
  put_bytes(key, binding.key);
  for (const Field& field : binding.arguments) {
    put_bytes(key, field.name);
    put_optional(key, field.value);
  }
  return {std::move(key), std::string(1, kDefinitionVersion)};
}

std::optional<Bind> read_binding(const Definition& definition) {
  if (!definition.key.starts_with(kBindingKind)) return std::nullopt;
  expect_end(value_of(definition));
  FieldReader in(std::string_view(definition.key).substr(1));
  Bind binding{in.text(), in.text(), in.flag(), in.text()};
  while (!in.at_end() && !in.failed()) binding.arguments.push_back({in.text(), in.optional_text()});
  expect_end(in);
  return binding;
}

}  // namespace holler::engine
