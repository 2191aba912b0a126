#pragma once

// Sends and receives your own Protocol Buffers messages, with the name of the type in a header.

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include "holler/client.h"

namespace holler {

inline constexpr std::string_view kTypeHeader = "protobuf-type";

// A class that protoc generated, for the full or the lite runtime.
template <class T>
concept Protobuf = requires(const T& value, std::string* bytes) {
  value.GetTypeName();
  { value.SerializeToString(bytes) } -> std::same_as<bool>;
};

// Returns the payload for `value`, and adds the name of its type to `headers`.
template <Protobuf T>
std::string pack(const T& value, Headers& headers) {
  std::string type(value.GetTypeName());
  std::string payload;
  if (!value.IsInitialized() || !value.SerializeToString(&payload)) {
    throw Error(Error::kWrongType, "this " + type + " lacks a required field or is over 2 GiB");
  }
  headers.push_back({std::string(kTypeHeader), std::move(type)});
  return payload;
}

// Throws `wrong-type` if the message names another type or does not parse. It need not name one.
template <Protobuf T>
T unpack(const Message& message) {
  T value;
  const std::string type(value.GetTypeName());
  if (const auto named = message.header(kTypeHeader); named && *named != type) {
    throw Error(Error::kWrongType, "expected " + type + " but got " + std::string(*named));
  }
  const std::string_view payload = message.payload();
  if (!value.ParsePartialFromArray(payload.data(), static_cast<int>(payload.size())) ||
      !value.IsInitialized()) {
    throw Error(Error::kWrongType, "the payload is no " + type);
  }
  return value;
}

template <Protobuf T>
void publish(Client& client, std::string_view topic, const T& value, PublishOptions options = {}) {
  const std::string payload = pack(value, options.headers);
  client.publish(topic, payload, options);
}

// A message of another type goes to on_error, not to the callback.
template <Protobuf T>
Subscription subscribe(Client& client, std::string_view pattern,
                       std::function<void(const T&)> callback) {
  return client.subscribe(pattern, [callback = std::move(callback)](const Message& message) {
    callback(unpack<T>(message));
  });
}

// Read the answer with unpack().
template <Protobuf T>
Future<Message> request(Client& client, std::string_view topic, const T& value,
                        RequestOptions options = {}) {
  const std::string payload = pack(value, options.headers);
  return client.request(topic, payload, options);
}

template <Protobuf T>
void reply(Client& client, const Message& request, const T& value, PublishOptions options = {}) {
  const std::string payload = pack(value, options.headers);
  client.reply(request, payload, options);
}

}  // namespace holler
