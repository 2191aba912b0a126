#include "tests/support/http_client.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cctype>

namespace holler::test {

std::string percent_encoded(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || c == '.') {
      encoded += c;
    } else {
      encoded.append({'%', kHex[byte / 16], kHex[byte % 16]});
    }
  }
  return encoded;
}

std::string HttpAnswer::error_code() const {
  constexpr std::string_view kStart = R"({"error":{"code":")";
  if (!body.starts_with(kStart)) return {};
  return body.substr(kStart.size(), body.find('"', kStart.size()) - kStart.size());
}

void HttpClient::log_in(const std::string& user, const std::string& password) {
  const std::string pair = user + ':' + password;
  std::string encoded(2 * pair.size() + 4, '\0');
  encoded.resize(static_cast<std::size_t>(EVP_EncodeBlock(
      reinterpret_cast<unsigned char*>(encoded.data()),
      reinterpret_cast<const unsigned char*>(pair.data()), static_cast<int>(pair.size()))));
  authorization_ = "Authorization: Basic " + encoded + "\r\n";
}

HttpAnswer HttpClient::ask(std::string_view method, std::string_view target, std::string_view body,
                           std::string_view fields) {
  std::string request(method);
  request.append(" ").append(target).append(" HTTP/1.1\r\nHost: localhost\r\n");
  request.append(authorization_).append(fields);
  request.append("Content-Length: " + std::to_string(body.size()) + "\r\n\r\n").append(body);
  socket_.send(request);
  return read_answer();
}

HttpAnswer HttpClient::publish(std::string_view topic, std::string_view payload) {
  return ask("POST", "/v1/topics/" + percent_encoded(topic), payload);
}

HttpAnswer HttpClient::follow(std::string_view pattern, std::string_view query) {
  return get("/v1/topics/" + percent_encoded(pattern) + "/events?" + std::string(query));
}

HttpAnswer HttpClient::read_answer() {
  const std::string status_line = socket_.read_line();
  HttpAnswer answer{.status = std::stoi(status_line.substr(status_line.find(' ')))};
  for (std::string line = socket_.read_line(); line != "\r"; line = socket_.read_line()) {
    line.pop_back();
    std::string name = line.substr(0, line.find(':'));
    std::ranges::transform(name, name.begin(), [](char c) { return std::tolower(c); });
    answer.fields[name] = line.substr(name.size() + 2);
  }
  if (const auto length = answer.fields.find("content-length"); length != answer.fields.end()) {
    answer.body = socket_.read_bytes(std::stoul(length->second));
  }
  return answer;
}

std::optional<ServerEvent> HttpClient::next_event() {
  ServerEvent event;
  while (const auto line = socket_.next_line()) {
    if (line->empty() && !event.data.empty()) return event;
    if (line->empty()) event = {};
    const std::string value = line->substr(line->find(' ') + 1);
    if (line->starts_with("event:")) event.name = value;
    if (line->starts_with("id:")) event.id = value;
    if (line->starts_with("data:")) event.data = value;
  }
  return std::nullopt;
}

}  // namespace holler::test
