#include "broker/protocols/amqp/codec/omitted_headers.h"

#include <algorithm>
#include <vector>

#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/amqp/codec/table.h"

namespace holler::amqp {

void OmittedHeaders::add(std::string_view name) {
  constexpr std::string_view kMore = "...";
  if (is_full_) return;
  is_full_ = names_.size() + name.size() + 1 + kMore.size() > kMaxValueSize;
  names_.append(",").append(is_full_ ? kMore : name);
}

std::string fit_properties(std::string_view properties, std::size_t max) {
  Properties decoded;
  if (!decode_properties(properties, decoded)) decoded = {};

  OmittedHeaders omitted;
  std::size_t size = properties.size() + OmittedHeaders::kMaxSize;
  std::vector<std::string_view> kept;  // Whole entries of the table.
  for (std::string_view rest = decoded.headers.value_or(""); !rest.empty();) {
    const std::string_view from = rest;
    const Field field = take_field(rest);
    const std::string_view entry = from.substr(0, from.size() - rest.size());
    if (field.name == OmittedHeaders::kName) {
      omitted.add(field.value.text().value_or(field.name));
      size -= entry.size();
    } else {
      kept.push_back(entry);
    }
  }
  std::ranges::sort(kept, {}, [](std::string_view entry) { return entry.size(); });
  for (; size > max && !kept.empty(); kept.pop_back()) {
    size -= kept.back().size();
    omitted.add(take_field(kept.back()).name);
  }
  // Back in the order in which they were sent.
  std::ranges::sort(kept, {}, [](std::string_view entry) { return entry.data(); });

  std::string table;
  for (const std::string_view entry : kept) table.append(entry);
  if (!omitted.empty()) table += TableWriter().text(OmittedHeaders::kName, omitted.value()).bytes();
  decoded.headers = table;
  return encode_properties(decoded);
}

}  // namespace holler::amqp
