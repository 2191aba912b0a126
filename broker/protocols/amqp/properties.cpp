#include "broker/protocols/amqp/properties.h"

#include "broker/protocols/amqp/wire.h"

namespace holler::amqp {
namespace {

constexpr unsigned kFirstFlag = 0x8000;
constexpr unsigned kUnusedFlags = 0x3;

// Calls `is_present` with each property and its flag, and has the visitor take those that are.
void visit_properties(auto& all, auto& visitor, const auto& is_present) {
  unsigned flag = kFirstFlag << 1U;
  const auto next = [&](auto& property) { return is_present(property, flag >>= 1U); };
  const auto strings = [&](auto&... each) {
    ((next(each) ? visitor.shortstr_field(*each) : void()), ...);
  };
  strings(all.content_type, all.content_encoding);
  if (next(all.headers)) visitor.table_field(*all.headers);
  if (next(all.delivery_mode)) visitor.octet_field(*all.delivery_mode);
  if (next(all.priority)) visitor.octet_field(*all.priority);
  strings(all.correlation_id, all.reply_to, all.expiration, all.message_id);
  if (next(all.timestamp)) visitor.longlong_field(*all.timestamp);
  strings(all.type, all.user_id, all.app_id, all.cluster_id);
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

void append_properties(std::string& out, const Properties& properties) {
  const std::size_t start = out.size();
  Writer writer(out);
  writer.short_field(0);
  unsigned flags = 0;
  visit_properties(properties, writer, [&flags](const auto& property, unsigned flag) {
    if (property) flags |= flag;
    return property.has_value();
  });
  out[start] = static_cast<char>(flags >> 8U);
  out[start + 1] = static_cast<char>(flags);
}

}  // namespace holler::amqp
