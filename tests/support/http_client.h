#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tests/support/broker.h"
#include "tests/support/line_client.h"

namespace holler::test {

struct HttpAnswer {
  int status = 0;
  std::map<std::string, std::string> fields;  // By their names in lower case.
  std::string body;                           // Empty for an event stream.

  // The code of a JSON error, or nothing.
  [[nodiscard]] std::string error_code() const;
};

struct ServerEvent {
  std::string name;  // Empty for a message.
  std::string id;
  std::string data;
};

// A blocking HTTP client on one connection. Every wait throws after kWaitTimeout.
class HttpClient {
 public:
  explicit HttpClient(const Broker& broker, std::optional<int> receive_buffer = {})
      : socket_({broker.endpoint().host, broker.http_port()}, receive_buffer) {}

  // For all later requests.
  void log_in(const std::string& user, const std::string& password);

  // `fields` are whole lines of a head. The broker closes after refusing a body unread.
  HttpAnswer ask(std::string_view method, std::string_view target, std::string_view body = {},
                 std::string_view fields = {});
  HttpAnswer get(std::string_view target) { return ask("GET", target); }
  HttpAnswer publish(std::string_view topic, std::string_view payload);
  // If the status is 200, the subscription is in force and next_event() reads it.
  HttpAnswer follow(std::string_view pattern, std::string_view query = {});
  // Passes over comments. Nothing once the broker has closed.
  std::optional<ServerEvent> next_event();

  HttpAnswer read_answer();
  LineClient& socket() { return socket_; }

 private:
  LineClient socket_;
  std::string authorization_;
};

std::string percent_encoded(std::string_view text);

}  // namespace holler::test
