#include <cstdint>

#include "broker/core/topic/topic.h"
#include "proto/hello_sniffer.h"
#include "proto/protobuf_log.h"
#include "tests/fuzz/require.h"
#include "tests/proto/split.h"
#include "tests/protocols/frame/codec/round_trip.h"

namespace holler::frame {
namespace {

void check_cutting(std::string_view input) {
  constexpr std::size_t kMaxFrame = 300;
  std::vector<std::string_view> pieces;
  wire::HelloSniffer sniffer;
  const std::size_t step = 1 + input.size() % 7;
  for (std::size_t at = 0; at < input.size(); at += step) {
    sniffer.check(pieces.emplace_back(input.substr(at, step)));
  }
  require(wire::split(pieces, kMaxFrame) == wire::split({input}, kMaxFrame) &&
              sniffer.check("") == wire::HelloSniffer().check(input),
          "cutting makes no difference");
}

// Returns the frame if it is well formed.
template <class Frame>
const Frame* check_parsing(std::string_view body) {
  static Frame reused;
  Frame fresh;
  const bool parsed = wire::parse(body, fresh);
  require(wire::parse(body, reused) == parsed, "an earlier frame does not change the verdict");
  if (!parsed) return nullptr;
  require(reused.SerializeAsString() == fresh.SerializeAsString(), "nor does it leave anything");
  return &reused;
}

// Values are counted only in large frames, so a large unknown field goes in front.
void check_counting(std::string_view body, bool well_formed) {
  static const std::string kPadding = "\x7a\x80\x80\x04" + std::string(wire::kMaxValues, '-');
  const bool too_many = wire::has_too_many_values(kPadding + std::string(body));
  require(!well_formed || !too_many || body.size() >= wire::kMaxValues,
          "a frame has no more values than bytes");
}

void check_delivering(const v1::Batch& batch) {
  std::string headers;
  for (const v1::Header& header : batch.headers()) {
    core::append_header(headers, {header.name(), header.value()});
  }
  std::vector<core::Message> messages;
  wire::for_each_payload(batch, [&](std::string_view payload) {
    messages.push_back({payload, headers, payload.size() % 2 == 0 ? "" : std::string_view("odd")});
  });
  require(round_trip(1, batch.topic(), messages) > 0, "a delivery reads back whole");
}

// Protobuf refuses a string that is no UTF-8, so a line client must not be able to cause one.
void check_as_topic(std::string_view topic) {
  const core::Message message{.reply = topic};
  require(core::check_topic(topic) || round_trip(1, topic, {&message, 1}) == 1,
          "every topic can be delivered");
}

}  // namespace
}  // namespace holler::frame

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler;
  holler::wire::silence_protobuf_log();
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  frame::check_cutting(input);
  frame::check_as_topic(input);
  frame::check_parsing<v1::ServerFrame>(input);
  const auto* parsed = frame::check_parsing<v1::ClientFrame>(input);
  frame::check_counting(input, parsed != nullptr);
  if (parsed == nullptr) return 0;
  for (const v1::Batch& batch : parsed->publish().batches()) frame::check_delivering(batch);
  return 0;
}
