#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/http/codec/encodings.h"
#include "broker/protocols/http/management/codec/listing.h"
#include "broker/protocols/http/management/codec/messages.h"
#include "broker/protocols/http/management/codec/regex.h"
#include "broker/protocols/http/management/codec/tables.h"
#include "broker/protocols/http/management/codec/topology.h"
#include "tests/fuzz/require.h"

namespace holler::http::management {
namespace {

// Any other exception would end the broker, and ends the fuzzer.
bool is_accepted(const auto& read) {
  try {
    read();
    return true;
  } catch (const Rejection&) {
    return false;
  }
}

void check_queue(const Tree& body) {
  const engine::QueueSpec spec = read_queue("q", body).spec;
  const std::string defined = to_text(
      define_queue({.spec = std::make_shared<engine::QueueSpec>(spec), .declared_name = "q"}));
  require(read_queue("q", parse_body(defined)).spec.expiry == spec.expiry, "a queue round-trips");
}

void check_body(const Tree& body) {
  is_accepted([&] { require(amqp::is_table(to_table(body)), "JSON makes a valid table"); });
  is_accepted([&] { check_queue(body); });
  is_accepted([&] { read_exchange("e", body); });
  is_accepted(
      [&] { require(!properties_key(read_binding({}, body)).empty(), "a binding has a key"); });
  is_accepted([&] { read_get_options(body); });
  is_accepted([&] {
    const Publication message = read_publication(body);
    amqp::Properties properties;
    require(amqp::decode_properties(message.properties, properties), "its properties are valid");
  });
}

void check_input(std::string_view input) {
  is_accepted([&] { check_body(parse_body(input)); });
  is_accepted([&] { uploaded_file("multipart/form-data; boundary=b", input); });
  is_accepted([&] { uploaded_file("multipart/form-data" + std::string(input), input); });
  is_accepted([&] { Regex(input).is_found_in("mail.12"); });
  require(
      amqp::is_table(amqp::from_fields({{"a", std::string(engine::kNonTextMark).append(input)}})),
      "any field makes a valid table");
  const Tree row{{"name", "mail"}, {"a", {{"b", 1}}}};
  is_accepted([&] {
    write_listing(rows_of(Tree::array({row, row})), decode_query(input).value_or(Fields()));
  });
}

}  // namespace
}  // namespace holler::http::management

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  holler::http::management::check_input(std::string(data, data + size));
  return 0;
}
