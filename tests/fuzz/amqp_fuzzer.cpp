#include <cstdint>

#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/credentials.h"
#include "broker/protocols/amqp/codec/delivery_headers.h"
#include "broker/protocols/amqp/codec/omitted_headers.h"
#include "broker/protocols/amqp/codec/table.h"
#include "broker/protocols/amqp/codec/translation.h"
#include "tests/fuzz/require.h"
#include "tests/protocols/amqp/transcript.h"

namespace holler::amqp {
namespace {

void check_frames(std::string_view input) {
  std::vector<std::string_view> pieces;
  const std::size_t step = 1 + input.size() % 7;
  for (std::size_t at = 0; at < input.size(); at += step) pieces.push_back(input.substr(at, step));
  require(transcript(pieces, 300) == transcript({input}, 300), "cutting makes no difference");
  ContentHeader header;
  decode_content_header(input, header);
}

template <class Method>
void check_method(std::string_view input) {
  Method method;
  if (!decode(input, method)) return;
  std::string again;
  Writer writer(again);
  Method::visit(method, writer);
  require(again.size() == input.size() && decode(again, method), "a method can be written again");
}

void check_properties(std::string_view input) {
  Properties properties;
  if (!decode_properties(input, properties)) return;
  std::string again = encode_properties(properties);
  require(again == input, "properties are written as they were read");
  header_fields(input);

  Properties other;
  const std::string headers = to_headers(properties);
  require(decode_properties(to_properties({.headers = headers}), other), "headers cross back");
  require(decode_properties(with_death_headers(input, {{.queue = "q", .is_first = true}}), other),
          "deaths can be added");
  require(core::are_headers(headers), "headers stay within their limit");
  require(decode_properties(without_bcc(input), other), "BCC can be taken out");
  constexpr std::size_t kMost = kSmallestFrameMax - kHeaderFrameOverhead;
  const std::string fitted = fit_properties(input, kMost);
  require(fitted.size() <= kMost && decode_properties(fitted, other), "properties fit a frame");
}

void check_table(std::string_view input) {
  if (!is_table(input)) return;
  QueueArguments queue;
  if (!read_arguments(QueueDeclare{.arguments = input}, queue)) {
    const engine::DeclareQueue declared = declare_queue("q", queue);
    const engine::ExistingQueue existing{"q", "q", declared.spec, /*is_own=*/true};
    require(declared.check(nullptr) || !declared.check(&existing), "a declaration can be repeated");
  }
  engine::ExchangeSpec exchange;
  read_arguments(ExchangeDeclare{.type = "topic", .arguments = input}, exchange);
  engine::Consume consume;
  read_arguments(BasicConsume{.arguments = input}, consume);
  core::MessageOptions options;
  std::optional<std::string> other_headers;
  read_options(input, options, other_headers);
  std::vector<std::string> keys;
  read_cc_keys(input, keys);
  std::string properties = encode_properties({.headers = input});
  check_properties(properties);

  // So that even a short input makes them too large for the smallest frame.
  const std::string padded =
      TableWriter().text("padding", std::string(4040, 'x')).bytes() + std::string(input);
  properties = encode_properties({.headers = padded});
  check_properties(properties);
}

}  // namespace
}  // namespace holler::amqp

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace amqp = holler::amqp;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  amqp::check_frames(input);
  amqp::check_method<amqp::ConnectionStartOk>(input);
  amqp::check_method<amqp::ExchangeDeclare>(input);
  amqp::check_method<amqp::BasicPublish>(input);
  amqp::check_method<amqp::BasicNack>(input);
  amqp::check_properties(input);
  amqp::check_table(input);
  std::optional<holler::core::Duration> expiration;
  amqp::read_expiration(input, expiration);
  amqp::ReplyAddress::parse(input);
  amqp::read_plain(input);
  amqp::read_amqplain(input);
  return 0;
}
