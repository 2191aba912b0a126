#pragma once

// Sends and receives your own Protocol Buffers messages, with the name of the type in a header.

#include <concepts>
#include <optional>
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

namespace detail {

// No retry would make a job of another type parse, so it becomes a dead letter.
template <Protobuf T>
std::optional<T> unpack_or_reject(Job& job) {
  try {
    return unpack<T>(job);
  } catch (const Error& error) {
    job.dead(error.what());
    return std::nullopt;
  }
}

template <Protobuf Request>
Client::ResponderWithHeaders typed_responder(auto responder) {
  return [responder = std::move(responder)](const Message& message) mutable {
    Request request;
    try {
      request = unpack<Request>(message);
    } catch (const Error& error) {
      throw Error(Error::kResponder, error.what());
    }
    Reply reply;
    reply.payload = pack(responder(std::as_const(request)), reply.headers);
    return reply;
  };
}

}  // namespace detail

template <Protobuf T>
void publish(Client& client, std::string_view topic, const T& value, PublishOptions options = {}) {
  const std::string payload = pack(value, options.headers);
  client.publish(topic, payload, options);
}

template <Protobuf T>
Future<void> publish_confirmed(Client& client, std::string_view topic, const T& value,
                               const PublishOptions& options = detail::defaults<PublishOptions>()) {
  PublishOptions typed = options;
  const std::string payload = pack(value, typed.headers);
  return client.publish_confirmed(topic, payload, typed);
}

template <Protobuf T>
Future<PublishOutcome> publish_with_outcome(
    Client& client, std::string_view topic, const T& value,
    const PublishOptions& options = detail::defaults<PublishOptions>()) {
  PublishOptions typed = options;
  const std::string payload = pack(value, typed.headers);
  return client.publish_with_outcome(topic, payload, typed);
}

// A message of another type goes to on_error, not to the callback.
template <Protobuf T>
Subscription subscribe(Client& client, std::string_view pattern,
                       std::function<void(const T&)> callback) {
  return client.subscribe(pattern, [callback = std::move(callback)](const Message& message) {
    callback(unpack<T>(message));
  });
}

// For this and the next, a job of another type moves to the dead letters, with the reason.
template <Protobuf T>
Subscription consume(Client& client, std::string_view queue,
                     std::function<void(const T&, Job)> worker,
                     const ConsumeOptions& options = {}) {
  auto typed = [worker = std::move(worker)](Job job) {
    if (const auto value = detail::unpack_or_reject<T>(job)) worker(*value, std::move(job));
  };
  return client.consume(queue, std::move(typed), options);
}

// The handler takes (const T&), (const T&, Job&) or (const T&, Job&, std::stop_token).
template <Protobuf T, class Handler>
WorkerPool work(Client& client, std::string_view queue, Handler handler,
                const WorkOptions& options = {}) {
  auto typed = [handler = std::move(handler)](Job& job, const std::stop_token& stop) {
    const auto value = detail::unpack_or_reject<T>(job);
    if (!value) return;
    if constexpr (std::invocable<const Handler&, const T&>) {
      handler(*value);
      job.ack();
    } else if constexpr (std::invocable<const Handler&, const T&, Job&>) {
      handler(*value, job);
      job.ack();
    } else {
      handler(*value, job, stop);
    }
  };
  return client.work(queue, std::move(typed), options);
}

// Read the answer with unpack().
template <Protobuf T>
Future<Message> request(Client& client, std::string_view topic, const T& value,
                        const RequestOptions& options = detail::defaults<RequestOptions>()) {
  RequestOptions typed = options;
  const std::string payload = pack(value, typed.headers);
  return client.request(topic, payload, typed);
}

// For this and the next, the responder takes a Request and returns a message of any type. A request
// of another type is answered with an error.
template <Protobuf Request>
Subscription serve(Client& client, std::string_view pattern, auto responder) {
  return client.serve(pattern, detail::typed_responder<Request>(std::move(responder)));
}

template <Protobuf Request>
Subscription serve_queue(Client& client, std::string_view queue, auto responder,
                         const ConsumeOptions& options = {}) {
  return client.serve_queue(queue, detail::typed_responder<Request>(std::move(responder)), options);
}

template <Protobuf T>
void reply(Client& client, const Message& request, const T& value, PublishOptions options = {}) {
  const std::string payload = pack(value, options.headers);
  client.reply(request, payload, options);
}

}  // namespace holler
