#include "broker/protocols/amqp/codec/properties.h"

#include "broker/protocols/amqp/codec/wire.h"

namespace holler::amqp {
namespace {

constexpr unsigned kFirstFlag = 0x8000;
constexpr unsigned kUnusedFlags = 0x3;

// Passes the properties for which `is_present(property, flag)` holds to a Reader or a Writer.
void visit_properties(auto& all, auto& wire, const auto& is_present) {
  unsigned flag = kFirstFlag << 1U;
  const auto next = [&](auto& property) { return is_present(property, flag >>= 1U); };
  const auto fields = [&](auto&... each) { ((next(each) ? wire.field(*each) : void()), ...); };
  fields(all.content_type, all.content_encoding);
  if (next(all.headers)) wire.field(field_table(*all.headers));
  fields(all.delivery_mode, all.priority, all.correlation_id, all.reply_to, all.expiration,
         all.message_id, all.timestamp, all.type, all.user_id, all.app_id, all.cluster_id);
}

}  // namespace

bool decode_properties(std::string_view bytes, Properties& properties) {
  Reader reader(bytes);
  const unsigned flags = reader.number<std::uint16_t>();
  visit_properties(properties, reader, [flags](auto& property, unsigned flag) {
    property.reset();
    if ((flags & flag) != 0) property.emplace();
    return property.has_value();
  });
  return reader.is_complete() && (flags & kUnusedFlags) == 0;
}

std::string encode_properties(const Properties& properties, std::size_t expected_size) {
  std::string out;
  out.reserve(expected_size);
  Writer writer(out);
  writer.field(std::uint16_t{0});
  unsigned flags = 0;
  visit_properties(properties, writer, [&flags](const auto& property, unsigned flag) {
    if (property) flags |= flag;
    return property.has_value();
  });
  out[0] = static_cast<char>(flags >> 8U);
  out[1] = static_cast<char>(flags);
  return out;
}

}  // namespace holler::amqp
