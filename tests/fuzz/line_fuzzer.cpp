#include <cstdint>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/protocols/line/codec/command.h"
#include "broker/protocols/line/codec/encoder.h"
#include "broker/protocols/line/codec/escape.h"
#include "broker/protocols/line/codec/length_checker.h"
#include "broker/protocols/line/codec/protocol_sniffer.h"
#include "client/common/size.h"
#include "tests/fuzz/require.h"
#include "tests/protocols/line/codec/transcript.h"

namespace holler::line {
namespace {

void check_cutting(std::string_view input) {
  std::vector<std::string_view> pieces;
  const std::size_t step = 1 + input.size() % 7;
  for (std::size_t at = 0; at < input.size(); at += step) pieces.push_back(input.substr(at, step));
  require(transcript(pieces) == transcript({input}), "cutting makes no difference");
  require(plain_prefix(input) == plain_prefix_portable(input), "both scans agree");
}

void check_error(const core::Refusal& refusal) {
  require(!refusal || core::is_printable(refusal->text), "an error is one printable line");
}

// What goes out as MESSAGE must read back the same as PUBLISH.
void check_encoder(core::Encoder encode, std::string_view topic, const core::Message& message) {
  core::BlockPool pool;
  std::string line(encode({.topic = topic, .messages = {&message, 1}}, pool).bytes());
  line.pop_back();
  require(is_plain(line), "a delivery is one plain line");
  require(encode != encode_as_utf8 || is_plain_utf8(line), "a WebSocket gets only UTF-8");
  if (topic == core::kRoom) return;

  line.replace(0, 7, "PUBLISH");
  Command command;
  require(!parse_command(line, command), "a delivery parses");
  std::string payload(command.payload);
  require(!command.escaped || unescape(command.payload, payload), "a delivery unescapes");
  require(command.argument == topic && payload == message.payload &&
              command.headers == message.headers && command.reply() == message.reply,
          "a delivery reads back whole");
}

void check_round_trip(std::string_view topic, const core::Message& message) {
  check_encoder(encode_with_lf, topic, message);
  check_encoder(encode_as_utf8, topic, message);
}

void check_command(std::string_view line) {
  ProtocolSniffer sniffer;
  sniffer.check_bytes(line);
  sniffer.check_line(line);
  LengthChecker().fits(line, 200);
  usage::parse_size(line);

  Command command;
  const core::Refusal refusal = parse_command(line, command);
  check_error(refusal);
  if (refusal) return;
  check_error(core::check_pattern(command.argument));
  std::string payload;
  if (!unescape(command.payload, payload)) payload = command.payload;
  const std::string_view topic = core::check_topic(command.argument) ? "room" : command.argument;
  check_round_trip(topic, {payload, command.headers, command.reply()});
}

}  // namespace
}  // namespace holler::line

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  holler::line::check_cutting(input);
  holler::line::check_command(input);
  holler::line::check_round_trip("t", {input});
  return 0;
}
