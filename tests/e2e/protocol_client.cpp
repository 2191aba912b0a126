#include "tests/e2e/protocol_client.h"

#include <map>
#include <stdexcept>

#include "tests/e2e/raw_websocket.h"
#include "tests/e2e/worker.h"
#include "tests/support/amqp_client.h"
#include "tests/support/frame_client.h"
#include "tests/support/http_client.h"

namespace holler::test {
namespace {

using Action = ProtocolClient::Action;
using Phrases = std::map<Action, std::string>;

// With `target` in the place of @.
std::optional<std::string> phrase_for(const Phrases& phrases, Action action,
                                      const std::string& target) {
  if (!phrases.contains(action)) return std::nullopt;
  std::string phrase = phrases.at(action);
  if (const auto at = phrase.find('@'); at != std::string::npos) phrase.replace(at, 1, target);
  return phrase;
}

std::string summary(const std::string& topic, const std::string& trace,
                    const std::string& payload) {
  return topic + " trace=" + trace + " " + payload;
}

class LinesProtocolClient : public ProtocolClient {
 public:
  std::optional<std::string> act(Action action, const std::string& target) override {
    static const Phrases kCommands = {{Action::kPublish, "PUBLISH @ x"},
                                      {Action::kRequest, "REQUEST;timeout=1ms @ x"},
                                      {Action::kSubscribe, "SUBSCRIBE @"},
                                      {Action::kReplay, "SUBSCRIBE;last=0 @"},
                                      {Action::kDeclare, "QUEUE @ orders.a"},
                                      {Action::kConsume, "CONSUME @"},
                                      {Action::kPeek, "PEEK @"},
                                      {Action::kRedrive, "REDRIVE @"},
                                      {Action::kPurge, "PURGE @"},
                                      {Action::kDrop, "DROP @"},
                                      {Action::kKeep, "KEEP @"},
                                      {Action::kForget, "FORGET @"},
                                      {Action::kReadStatistics, "STATS"}};
    const auto command = phrase_for(kCommands, action, target);
    return command ? std::optional(outcome_of(*command)) : std::nullopt;
  }
  void say(const std::string& topic, const std::string& payload) override {
    must("PUBLISH;h.trace=7 " + topic + " " + payload);
  }
  std::string hear() override {
    const Job message(read_line());
    return summary(message.topic, message.attributes.at("h.trace"), message.payload);
  }

 protected:
  virtual void write_line(const std::string& line) = 0;
  virtual std::string read_line() = 0;

  void must(const std::string& command) {
    if (outcome_of(command) != "ok") throw std::runtime_error(command + " was refused");
  }

 private:
  std::string outcome_of(const std::string& command) {
    write_line(command);
    while (true) {
      const std::string line = code(read_line());
      if (line == "+OK") return "ok";
      if (line.starts_with("-ERR ")) return line.substr(5);
    }
  }
};

class TelnetProtocolClient final : public LinesProtocolClient {
 public:
  TelnetProtocolClient(const Broker& broker, const Credentials& login)
      : client_(broker.endpoint()) {
    must("AUTH " + login.user + " " + login.password);
  }

 private:
  void write_line(const std::string& line) override { client_.send(line + "\n"); }
  std::string read_line() override { return client_.read_line(); }

  LineClient client_;
};

class WebSocketProtocolClient final : public LinesProtocolClient {
 public:
  WebSocketProtocolClient(const Broker& broker, const Credentials& login) : socket_(broker) {
    must("AUTH " + login.user + " " + login.password);
  }

 private:
  void write_line(const std::string& line) override {
    socket_.stream().send(RawWebSocket::frame(line));
  }
  std::string read_line() override { return socket_.read(); }

  RawWebSocket socket_;
};

class FrameProtocolClient final : public ProtocolClient {
 public:
  FrameProtocolClient(const Broker& broker, const Credentials& login)
      : client_(broker, "user: '" + login.user + "' password: '" + login.password + "'") {}

  std::optional<std::string> act(Action action, const std::string& target) override {
    static const Phrases kFrames = {
        {Action::kPublish, "publish { id: 1 batches { topic: '@' } }"},
        {Action::kRequest, "request { topic: '@' timeout_ms: 1 }"},
        {Action::kSubscribe, "subscribe { subscription: 1 pattern: '@' }"},
        {Action::kReplay, "subscribe { subscription: 1 pattern: '@' last: 0 }"},
        {Action::kDeclare, "declare_queue { name: '@' pattern: 'orders.a' }"},
        {Action::kConsume, "consume { subscription: 1 queue: '@' }"},
        {Action::kPeek, "manage_queue { name: '@' action: PEEK }"},
        {Action::kRedrive, "manage_queue { name: '@' action: REDRIVE }"},
        {Action::kPurge, "manage_queue { name: '@' action: PURGE }"},
        {Action::kDrop, "manage_queue { name: '@' action: DROP }"},
        {Action::kKeep, "keep { rule { pattern: '@' } }"},
        {Action::kForget, "forget { pattern: '@' }"},
        {Action::kBackUp, "read_backup { start: true }"},
        {Action::kReadStatistics, "get_stats { }"}};
    const auto frame = phrase_for(kFrames, action, target);
    return frame ? std::optional(outcome_of(*frame)) : std::nullopt;
  }
  void say(const std::string& topic, const std::string& payload) override {
    if (outcome_of("publish { id: 1 batches { topic: '" + topic + "' payloads: '" + payload +
                   "' headers { name: 'trace' value: '7' } } }") != "ok") {
      throw std::runtime_error("the publish was refused");
    }
  }
  std::string hear() override {
    const v1::Batch batch = client_.read().delivery().batches().at(0);
    return summary(batch.topic(), batch.headers().at(0).value(), batch.payloads());
  }

 private:
  std::string outcome_of(const std::string& text) {
    client_.send(text);
    v1::ServerFrame frame = client_.read();
    while (!frame.has_result()) frame = client_.read();
    const v1::Result& result = frame.result();
    if (!result.refusals().empty()) return result.refusals(0).error().code();
    return result.has_error() ? result.error().code() : "ok";
  }

  FrameClient client_;
};

class HttpProtocolClient final : public ProtocolClient {
 public:
  HttpProtocolClient(const Broker& broker, const Credentials& login) : client_(broker) {
    client_.log_in(login.user, login.password);
  }

  std::optional<std::string> act(Action action, const std::string& target) override {
    static const Phrases kRequests = {
        {Action::kPublish, "POST /v1/topics/@"},
        {Action::kSubscribe, "GET /v1/topics/@/events"},
        {Action::kReplay, "GET /v1/topics/@/events?last=0"},
        {Action::kPeek, "GET /v1/queues/@/jobs"},
        {Action::kRedrive, "POST /v1/queues/@/redrive"},
        {Action::kPurge, "DELETE /v1/queues/@/jobs"},
        {Action::kDrop, "POST /v1/queues/@/drop"},
        {Action::kDeclare, "POST /v1/queues/@/declare?pattern=orders.a"},
        {Action::kRequest, "POST /v1/requests/@?timeout=1ms"},
        {Action::kReadStatistics, "GET /metrics"},
        {Action::kListConnections, "GET /v1/connections"},
        {Action::kKick, "DELETE /v1/connections/999999999"}};
    const auto request = phrase_for(kRequests, action, percent_encoded(target));
    if (!request) return std::nullopt;
    const std::size_t blank = request->find(' ');
    const HttpAnswer answer = client_.ask(request->substr(0, blank), request->substr(blank + 1));
    return answer.status < 300 ? "ok" : answer.error_code();
  }
  void say(const std::string& topic, const std::string& payload) override {
    if (client_.ask("POST", "/v1/topics/" + topic + "?h.trace=7", payload).status >= 300) {
      throw std::runtime_error("the publish was refused");
    }
  }
  std::string hear() override {
    const std::string json = client_.next_event().value().data;
    const auto field = [&](const std::string& name) {
      const std::size_t start = json.find('"' + name + "\":\"") + name.size() + 4;
      return json.substr(start, json.find('"', start) - start);
    };
    return summary(field("topic"), field("value"), field("payload"));
  }

 private:
  HttpClient client_;
};

class AmqpProtocolClient final : public ProtocolClient {
 public:
  AmqpProtocolClient(const Broker& broker, const Credentials& login)
      : client_(
            broker,
            {.user = login.user, .password = login.password, .virtual_host = login.virtual_host}) {
    client_.ask<amqp::ConfirmSelectOk>(amqp::ConfirmSelect());
  }

  std::optional<std::string> act(Action action, const std::string& target) override {
    try {
      return perform(action, target) ? std::optional("ok") : std::nullopt;
    } catch (const AmqpClosed& closed) {
      return std::string_view(closed.what()).starts_with("channel 403") ? "denied" : closed.what();
    }
  }
  void say(const std::string& topic, const std::string& payload) override {
    const std::string headers = amqp::TableWriter().integer("trace", 7).bytes();
    client_.publish("amq.topic", topic, payload, {.headers = headers});
    client_.read<amqp::BasicAck>();
  }
  std::string hear() override {
    const std::string topic(client_.read<amqp::BasicDeliver>().routing_key);
    const auto [properties, body] = client_.read_content();
    return summary(topic, amqp::find_field(properties.headers.value(), "trace").show().value(),
                   body);
  }

 private:
  bool perform(Action action, const std::string& target) {
    if (action == Action::kPublish) {
      say(target, "x");
    } else if (action == Action::kSubscribe) {
      client_.subscribe(target);
    } else if (action == Action::kDeclare) {
      client_.ask<amqp::QueueDeclareOk>(amqp::QueueDeclare{.queue = target, .durable = true});
      client_.ask<amqp::QueueBindOk>(amqp::QueueBind{0, target, "amq.topic", "orders.a"});
    } else if (action == Action::kConsume) {
      client_.ask<amqp::BasicConsumeOk>(amqp::BasicConsume{.queue = target});
    } else if (action == Action::kPurge) {
      client_.ask<amqp::QueuePurgeOk>(amqp::QueuePurge{.queue = target});
    } else if (action == Action::kDrop) {
      client_.ask<amqp::QueueDeleteOk>(amqp::QueueDelete{.queue = target});
    } else {
      return false;
    }
    return true;
  }

  AmqpClient client_;
};

template <class Kind>
std::unique_ptr<ProtocolClient> connect_as(const Broker& broker, const Credentials& login) {
  return std::make_unique<Kind>(broker, login);
}

}  // namespace

std::vector<ProtocolUnderTest> all_protocols() {
  return {{"lines", connect_as<TelnetProtocolClient>},
          {"frames", connect_as<FrameProtocolClient>},
          {"amqp", connect_as<AmqpProtocolClient>},
          {"http", connect_as<HttpProtocolClient>},
          {"websocket", connect_as<WebSocketProtocolClient>}};
}

}  // namespace holler::test
