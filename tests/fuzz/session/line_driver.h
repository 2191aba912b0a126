#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "broker/core/topic/topic.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/session/driver.h"

namespace holler::fuzz {

class LineDriver : public ProtocolDriver {
 public:
  std::string greeting(Choices& choices) override {
    return std::string(choices.of({"MODE raw\n", "", "MODE raw quiet\n", "\xff\xfd\x06"}));
  }

  std::string command(Choices& choices) override {
    return line(choices).append(choices.one_in(16) ? "\r\n" : "\n");
  }

  std::size_t check(std::string_view output) override {
    if (output.starts_with('\xff')) return output.size() < 3 ? 0 : 3;  // Telnet's negotiation.
    if (output.starts_with("HTTP/1.1 400")) return output.size();      // The wrong port.
    const std::size_t end = output.find('\n');
    if (end == std::string_view::npos) return 0;
    check_line(output.substr(0, end > 0 && output[end - 1] == '\r' ? end - 1 : end));
    return end + 1;
  }

  std::string line(Choices& choices) {
    switch (choices.below(20)) {
      case 0:
        return fmt::format("PUBLISH;h.large={} {} x", std::string(choices.below(256) * 70, 'h'),
                           choices.topic());
      case 1:
      case 2:
        return fmt::format("PUBLISH{} {} {}",
                           choices.of({"", "", ";id=1", ";key=k", ";priority=3", ";delay=1ms",
                                       ";h.a=%20", ";reply=b", ";escaped"}),
                           choices.topic(), choices.payload());
      case 3:
      case 4:
        return fmt::format("QUEUE{} {} {}",
                           choices.of({"", ";memory", ";temporary", ";max=1", ";backoff=0s",
                                       ";attempts=1", ";ttl=1ms", ";deadline=1ms"}),
                           choices.queue(), choices.pattern());
      case 5:
      case 6:
        return fmt::format("CONSUME;prefetch={} {}", choices.below(5), choices.queue());
      case 7:
      case 8:
      case 9:
        return fmt::format(
            "{} {}",
            choices.of({"ACK", "NACK", "NACK;dead", "NACK;delay=0s;error=%1B%FF", "TOUCH"}),
            choices.job(jobs_));
      case 10:
        return fmt::format("{} {}", choices.of({"CANCEL", "PEEK", "PURGE", "REDRIVE", "DROP"}),
                           choices.queue());
      case 11:
      case 12:
        return fmt::format(
            "{} {}",
            choices.of({"SUBSCRIBE", "SUBSCRIBE;last=2", "SUBSCRIBE;after=0", "SUBSCRIBE;after=1",
                        "UNSUBSCRIBE", "KEEP", "KEEP;count=1", "FORGET", "UNBIND q", "TOPICS"}),
            choices.pattern());
      case 13:
        return fmt::format("REQUEST;timeout=1ms {} x", choices.topic());
      case 14:
        return fmt::format("PUBLISH {} x", reply_topic_);
      case 15:
        return fmt::format("/{} {}",
                           choices.of({"JOBS", "JOBS;state=dead", "PAUSE", "RESUME", "RESUME",
                                       "SET;attempts=1", "SET;max=0;ttl=1ms"}),
                           choices.queue());
      case 16:
        return single_jobs(choices);
      case 17:
      case 18:
        return std::string(choices.of({"/nick n", "/nick N", "/nick m", "/join r", "/join room",
                                       "/leave", "/who", "/rooms", "/me +OK", "/msg n x",
                                       "/presence a.b", "MODE names", "/namespace other"}));
      default:
        return std::string(choices.of({"PING", "QUEUES", "STATS", "HELP", "MODE quiet", "CLIENT c",
                                       "AUTH u p", "SAY +OK", "some chat", "QUIT"}));
    }
  }

  void check_line(std::string_view line) {
    const auto is_control = [](unsigned char byte) {
      return (byte < ' ' && byte != '\t') || byte == 0x7f || byte == 0xff;
    };
    require(std::ranges::none_of(line, is_control), "a line has no control bytes");
    std::string_view attributes = core::take_until(line, ' ');
    const std::string_view verb = core::take_until(attributes, ';');
    if (verb == "-ERR" || verb == "NOTICE") {
      const std::string_view code = core::take_until(line, ' ');
      require(!code.empty() && !line.empty() && core::is_printable(line),
              "an error has a code and a text");
    } else if (verb == "MESSAGE" || verb == "JOB") {
      require(line.find(' ') != std::string_view::npos &&
                  !core::check_topic(core::take_until(line, ' ')),
              "a delivery has a topic and a payload");
      require(take_attributes(attributes) == (verb == "JOB"), "jobs alone have an id");
    }
  }

 private:
  static std::string single_jobs(Choices& choices) {
    if (!choices.one_in(2)) {
      return fmt::format("/{} {} {}", choices.of({"JOB", "RETRY", "DELETE"}), choices.queue(),
                         choices.below(8));
    }
    std::string page;
    for (std::size_t parts = choices.below(7); parts > 0; --parts) {
      page += choices.of({"0", "1", "3", ".", ".", "-", "4611686018427387903", "%FF"});
    }
    return fmt::format("/JOBS;count=1;page={} {}", page, choices.queue());
  }

  // True if there is an id among them.
  bool take_attributes(std::string_view attributes) {
    const std::size_t before = jobs_.size();
    while (!attributes.empty()) {
      std::string_view value = core::take_until(attributes, ';');
      const std::string_view name = core::take_until(value, '=');
      if (name == "reply") reply_topic_ = value;
      if (name == "id") jobs_.push_back(core::parse_number(value).value());
    }
    return jobs_.size() > before;
  }

  std::vector<std::uint64_t> jobs_;
  std::string reply_topic_ = "b";
};

}  // namespace holler::fuzz
