// Requests read the same however they are cut, whatever is said about them is valid JSON under a
// head that they cannot add a line to, and any payload can be read back from its event.

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string_view>

#include "broker/protocols/http/codec/batch.h"
#include "broker/protocols/http/codec/encodings.h"
#include "broker/protocols/http/codec/publish_attributes.h"
#include "broker/protocols/http/codec/receipt.h"
#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/codec/server_sent_events.h"
#include "broker/protocols/http/codec/site_policy.h"
#include "tests/fuzz/require.h"
#include "tests/protocols/http/codec/transcript.h"

namespace holler::http {
namespace {

constexpr std::size_t kMaxBody = 200;

void check_refusal(const core::Refusal& error) {
  require(
      !error || nlohmann::json::parse(error_response(*error).body)["error"]["text"] == error->text,
      "an error's text survives");
}

void check_request(const Request& request) {
  static const Settings kSettings{.origins = {"http://a"}, .hosts = {"b"}};
  require(request.body.size() <= kMaxBody, "the body is within its limit");
  for (const Field& field : request.fields) {
    require(field.value.find_first_of("\r\n") == std::string::npos, "a field can be echoed");
  }
  check_refusal(check_origin(request, kSettings));
  check_refusal(check_site(request, kSettings));
  check_refusal(check_host(request, kSettings));
  decode_basic(request.field("authorization").value_or(""));
  const auto call = resolve(request);
  if (const auto* response = std::get_if<Response>(&call)) {
    require(nlohmann::json::accept(response->body), "a refusal is JSON");
  } else {
    PublishAttributes publication;
    check_refusal(
        read_publish_attributes(request.fields, std::get<Call>(call).parameters, publication));
  }
}

void check_event(std::string_view payload) {
  core::BlockPool pool;
  const core::Message message{payload};
  const core::Block block = encode_events({.topic = "t", .messages = {&message, 1}}, pool);
  const std::string_view event = block.bytes();
  require(event.find_first_of("\r\n") == event.size() - 2, "an event is one line");
  const auto data = nlohmann::json::parse(event.substr(event.find(' ')));
  require(data.contains("payload") ? data["payload"] == std::string(payload)
                                   : data["payload_base64"] == to_base64(payload),
          "the payload survives");
}

void check_batch(std::string_view body) {
  std::vector<BatchMessage> messages;
  check_refusal(read_batch(body, messages));
  for (const BatchMessage& message : messages) {
    require(core::are_headers(message.attributes.headers),
            "a message of a batch has valid headers");
  }
}

void check_small_decoders(std::string_view text) {
  if (const auto receipt = decode_receipt(text)) {
    require(decode_receipt(encode_receipt(*receipt)) == receipt, "a receipt reads back");
  }
  if (const auto bytes = from_base64(text)) {
    require(to_base64(*bytes).size() == text.size(), "no part of base64 is passed over");
  }
}

void check_input(std::string_view bytes) {
  const Reading whole = read_requests(bytes, bytes.size(), kMaxBody);
  require(read_requests(bytes, 1 + bytes.size() % 7, kMaxBody).text() == whole.text(),
          "cuts make no difference");
  if (whole.failure) check_refusal(whole.failure->error);
  for (const Request& request : whole.requests) check_request(request);
}

}  // namespace
}  // namespace holler::http

// The first byte chooses where in a request the rest goes, since chance seldom makes a valid one.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler::http;
  if (size == 0) return 0;
  const std::string text(reinterpret_cast<const char*>(data) + 1, size - 1);
  const std::string post = "POST /v1/topics/t HTTP/1.1\r\nHost: localhost\r\n";
  switch (data[0] % 9) {
    case 0:
      check_input(text);
      break;
    case 1:
      check_input("POST /v1/topics/" + text + " HTTP/1.0\r\n\r\n");
      break;
    case 2:
      check_input("POST /v1/topics/t HTTP/1.0\r\n" + text + "\r\n\r\n");
      break;
    case 3:
      check_input(post + "Transfer-Encoding: chunked\r\n\r\n" + text);
      break;
    case 4:
      check_input(post + "Authorization: Basic " + text + "\r\n\r\n");
      break;
    case 5:
      check_batch(text);
      break;
    case 6:
      check_batch(R"({"messages":[{"topic":"t","payload":"p",)" + text + "}]}");
      break;
    case 7:
      check_small_decoders(text);
      break;
    default:
      check_event(text);
  }
  return 0;
}
