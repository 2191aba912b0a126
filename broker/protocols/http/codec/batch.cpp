#include "broker/protocols/http/codec/batch.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/encodings.h"

namespace holler::http {
namespace {

using core::Error;
using core::ErrorCode;
using nlohmann::json;

// These bound the memory of the parsed tree.
constexpr int kMaxDepth = 5;
constexpr std::size_t kMaxValues = 100 * kMaxBatchMessages;

// Stops the reading. Its text is for the client.
struct BadBatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

json parse(std::string_view body) {
  const JsonShape shape = measure_json(body);
  if (shape.depth > kMaxDepth) throw BadBatch("the JSON is nested more deeply than a batch is");
  if (shape.values > kMaxValues)
    throw BadBatch("the JSON has too many values; send smaller batches");
  try {
    return json::parse(body);
  } catch (const json::parse_error& error) {
    throw BadBatch(fmt::format("the body is not JSON in UTF-8, at byte {}", error.byte));
  } catch (const json::out_of_range&) {
    throw BadBatch("the JSON has a number that is too large");
  }
}

std::string take_text(json& value, std::string_view name) {
  if (!value.is_string()) throw BadBatch(fmt::format("{} takes a string", core::quote(name)));
  return std::move(value.get_ref<std::string&>());
}

// Also takes a whole number or a boolean.
std::string take_scalar(json& value, std::string_view name) {
  // Its digits are lost, so two ids could become one.
  if (value.is_number_float()) {
    throw BadBatch(fmt::format("{} has a fraction or is very large, so give it as a string",
                               core::quote(name)));
  }
  return value.is_number() || value.is_boolean() ? value.dump() : take_text(value, name);
}

// Removes the member `name`, or `name`_base64.
std::string take_bytes(json& object, const std::string& name) {
  const std::string encoded_name = name + "_base64";
  const bool is_encoded = object.contains(encoded_name);
  if (is_encoded == object.contains(name))
    throw BadBatch(fmt::format("give one of {} and {}", name, encoded_name));
  const std::string& given = is_encoded ? encoded_name : name;
  std::optional<std::string> bytes = take_text(object[given], given);
  object.erase(given);
  if (is_encoded) bytes = from_base64(*bytes);
  if (!bytes) throw BadBatch(encoded_name + " is not base64, with its padding and no blanks");
  return std::move(*bytes);
}

// An object, or the list that the broker sends.
void add_headers(json& headers, Fields& parameters) {
  if (!headers.is_structured()) throw BadBatch("headers takes an object of names and values");
  for (const auto& each : headers.items()) {
    json& value = each.value();
    if (headers.is_object()) {
      parameters.push_back({"h." + each.key(), take_scalar(value, each.key())});
    } else if (value.is_object()) {
      parameters.push_back({"h." + take_text(value["name"], "name"), take_bytes(value, "value")});
    } else {
      throw BadBatch("a header in a list is an object with a name and a value");
    }
  }
}

BatchMessage read_message(json& object) {
  if (!object.is_object()) throw BadBatch("a message is an object with a topic and a payload");
  BatchMessage message{take_text(object["topic"], "topic"), take_bytes(object, "payload")};
  object.erase("topic");
  Fields parameters{{"outcome", "true"}};
  for (const auto& each : object.items()) {
    const std::string& name = each.key();
    if (name == "headers") {
      if (!each.value().is_null()) add_headers(each.value(), parameters);
    } else if (name == "delay" || name == "id" || name == "key" || name == "priority" ||
               name == "require_queue" || name == "reply") {
      if (!each.value().is_null()) parameters.push_back({name, take_scalar(each.value(), name)});
    } else {
      throw BadBatch(core::quote(name) +
                     " is not one of topic, payload, payload_base64, headers, reply, delay, id, "
                     "key, priority and require_queue");
    }
  }
  if (const auto refusal = read_publish_attributes({}, parameters, message.attributes))
    throw BadBatch(refusal->text);
  return message;
}

}  // namespace

core::Refusal read_batch(std::string_view body, std::vector<BatchMessage>& out) {
  Error too_long{ErrorCode::kTooLong,
                 fmt::format("a batch may have {} messages and {}", kMaxBatchMessages,
                             core::format_size(kMaxBatchSize))};
  if (body.size() > kMaxBatchSize) return too_long;
  std::string place;
  try {
    json batch = parse(body);
    if (!batch.is_object() || batch.size() != 1 || !batch["messages"].is_array()) {
      throw BadBatch(R"(a batch is {"messages":[{"topic":"...","payload":"..."}]})");
    }
    if (batch["messages"].size() > kMaxBatchMessages) return too_long;
    for (json& message : batch["messages"]) {
      place = fmt::format("messages[{}]: ", out.size());
      out.push_back(read_message(message));
    }
  } catch (const BadBatch& error) {
    return Error{ErrorCode::kSyntax, place + error.what()};
  }
  return std::nullopt;
}

}  // namespace holler::http
