#pragma once

#include "tests/fuzz/session/line_driver.h"

namespace holler::fuzz {

// HTTP, with the event streams and WebSockets that a connection may turn into.
class HttpDriver : public ProtocolDriver {
 public:
  std::string greeting(Choices& choices) override { return choices.one_in(2) ? upgrade() : ""; }

  std::string command(Choices& choices) override {
    if (has_upgraded_) return message(choices);
    switch (choices.below(8)) {
      case 0:
      case 1:
      case 2:
        return publish(choices);
      case 3:
        return head(fmt::format("GET /v1/topics/{}/events{}", choices.of({"a.*", "%23", "room"}),
                                choices.of({"", "?last=2", "?after=0", "?after=1"})),
                    choices.of({"", "Last-Event-ID: 1\r\n", "Accept: text/event-stream\r\n"}));
      case 4:
        return head(fmt::format(
            "{} /v1/queues/{}/{}", choices.of({"GET", "DELETE", "POST"}), choices.queue(),
            choices.of({"jobs", "jobs?count=1", "redrive", "jobs?state=all", "jobs/1",
                        "jobs/2/retry", "settings?ttl=1ms", "resume", "declare?pattern=b&memory",
                        "claim", "claim?count=2&wait=1ms&deadline=1ms", "consumers"})));
      case 5:
        return upgrade();
      default:
        return head(
            fmt::format("{} /{}", choices.of({"GET", "GET", "GET", "HEAD", "OPTIONS"}),
                        choices.of({"v1/queues", "v1/topics", "v1/connections", "v1/stats",
                                    "v1/exchanges", "v1/exchanges/amq.topic/bindings", "v1/traffic",
                                    "v1/me", "metrics", "healthz", "readyz", ""})),
            choices.of({"", "", "Connection: close\r\n", "Origin: http://other\r\n"}));
    }
  }

  std::size_t check(std::string_view output) override {
    switch (stage_) {
      case Stage::kResponses:
        return check_response(output);
      case Stage::kEvents:
        return check_event_line(output);
      case Stage::kWebSocket:
        return check_frame(output);
      case Stage::kClosed:
        require(false, "nothing follows a WebSocket's close");
    }
    return 0;
  }

 private:
  enum class Stage { kResponses, kEvents, kWebSocket, kClosed };
  // A frame's first byte.
  static constexpr unsigned kFinal = 0x80;
  static constexpr unsigned kText = 1;
  static constexpr unsigned kClose = 8;
  static constexpr unsigned kPing = 9;
  static constexpr unsigned kPong = 10;

  static std::string head(std::string_view target, std::string_view fields = "") {
    return fmt::format("{} HTTP/1.1\r\nHost: localhost\r\n{}\r\n", target, fields);
  }

  std::string upgrade() {
    has_upgraded_ = true;
    return head("GET /ws",
                "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n");
  }

  static std::string publish(Choices& choices) {
    const std::string target =
        fmt::format("POST /v1/topics/{}{}", choices.topic(),
                    choices.of({"", "?id=1", "?id=1&outcome&require_queue", "?key=k&priority=3",
                                "?delay=1ms", "?h.a=b&reply=b"}));
    const std::string body = choices.payload();
    if (choices.one_in(4)) {
      return head(target, "Transfer-Encoding: chunked\r\n") +
             fmt::format("{:x}\r\n{}\r\n0\r\n\r\n", body.size(), body);
    }
    const std::string_view expect = choices.one_in(4) ? "Expect: 100-continue\r\n" : "";
    return head(target, fmt::format("{}Content-Length: {}\r\n", expect, body.size())) + body;
  }

  // Its mask is zero, which leaves the payload as it is.
  static std::string frame(unsigned first_byte, std::string_view payload) {
    const std::size_t size = payload.size();
    std::string bytes{static_cast<char>(first_byte),
                      static_cast<char>(0x80 | std::min<std::size_t>(size, 126))};
    if (size >= 126) bytes += {static_cast<char>(size >> 8), static_cast<char>(size)};
    return bytes.append(4, '\0').append(payload);
  }

  std::string message(Choices& choices) {
    if (choices.one_in(32)) return frame(kFinal | kClose, "\x03\xe8");
    const std::string line = lines_.line(choices);
    if (!choices.one_in(4)) return frame(kFinal | kText, line);
    const std::size_t cut = choices.below(line.size());
    return frame(kText, line.substr(0, cut)) + frame(kFinal | kPing, "p") +
           frame(kFinal, line.substr(cut));
  }

  std::size_t check_response(std::string_view output) {
    if (output.starts_with("-ERR wrong-protocol")) return output.find('\n') + 1;
    const std::size_t end = output.find("\r\n\r\n");
    if (end == std::string_view::npos) return 0;
    std::string_view fields = output.substr(0, end + 2);
    std::string_view status_line = core::take_until(fields, '\n');
    require(core::take_until(status_line, ' ') == "HTTP/1.1", "a response starts with a version");
    const std::uint64_t status = core::parse_number(core::take_until(status_line, ' ')).value();
    std::optional<std::uint64_t> length;
    while (!fields.empty()) {
      std::string_view value = core::take_until(fields, '\n');
      require(value.ends_with('\r'), "a field ends in CR LF");
      value.remove_suffix(1);
      require(core::is_printable(value), "a field is text");
      const std::string_view name = core::take_until(value, ':');
      if (name == "Content-Length") length = core::parse_number(core::trim_blanks(value));
      if (value == " text/event-stream") stage_ = Stage::kEvents;
    }
    if (status == 101) stage_ = Stage::kWebSocket;
    const std::size_t head_size = end + 4;
    if (status < 200 || stage_ == Stage::kEvents) return head_size;
    require(length.has_value(), "a response has a length");
    // The answer to HEAD has a length and no body. Any other leaves the broker with its body.
    const std::string_view rest = output.substr(head_size);
    if (rest.empty() || rest.starts_with("HTTP/1.1 ")) return head_size;
    return rest.size() < *length ? 0 : head_size + *length;
  }

  static std::size_t check_event_line(std::string_view output) {
    const std::size_t end = output.find('\n');
    if (end == std::string_view::npos) return 0;
    std::string_view line = output.substr(0, end);
    require(line.find('\r') == std::string_view::npos, "an event's line is one line");
    const std::string_view name = core::take_until(line, ':');
    require(name.empty() || name == "id" || name == "event" || name == "retry" ||
                (name == "data" && line.starts_with(" {") && line.ends_with('}')),
            "a stream has only the fields of events");
    return end + 1;
  }

  std::size_t check_frame(std::string_view output) {
    const auto byte = [&](std::size_t at) -> std::size_t {
      return at < output.size() ? static_cast<std::uint8_t>(output[at]) : 0;
    };
    require(byte(1) <= 127, "the broker masks no frame");
    const std::size_t size_bytes = byte(1) == 127 ? 8 : 2;
    const std::size_t start = byte(1) < 126 ? 2 : 2 + size_bytes;
    std::size_t size = start == 2 ? byte(1) : 0;
    for (std::size_t at = 2; at < start; ++at) size = size << 8 | byte(at);
    if (output.size() < start + size) return 0;
    if (byte(0) == (kFinal | kText)) {
      lines_.check_line(output.substr(start, size));
    } else if (byte(0) == (kFinal | kClose)) {
      stage_ = Stage::kClosed;
    } else {
      require(byte(0) == (kFinal | kPong) || byte(0) == (kFinal | kPing),
              "a frame's kind is known");
    }
    return start + size;
  }

  LineDriver lines_;
  bool has_upgraded_ = false;  // As far as the client's commands go.
  Stage stage_ = Stage::kResponses;
};

}  // namespace holler::fuzz
