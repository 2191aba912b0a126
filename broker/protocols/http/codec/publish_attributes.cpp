#include "broker/protocols/http/codec/publish_attributes.h"

#include <algorithm>
#include <set>

#include "broker/core/message/message.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/protocols/http/codec/parameters.h"

namespace holler::http {
namespace {

// The Holler-* fields, renamed to the matching query parameters, and then the parameters.
Fields all_attributes(const Fields& fields, const Fields& parameters) {
  constexpr std::string_view kOption = "holler-";
  constexpr std::string_view kHeader = "holler-header-";
  Fields all;
  for (const auto& [name, value] : fields) {
    if (name.starts_with(kHeader)) {
      all.push_back({"h." + name.substr(kHeader.size()), value});
    } else if (name.starts_with(kOption)) {
      all.push_back({name.substr(kOption.size()), value});
      std::ranges::replace(all.back().name, '-', '_');
    } else if (name == "content-type" || name == "content-encoding") {
      // Clients add these by default, so an explicit header of that name wins.
      const bool is_stated =
          value_of(parameters, "h." + name) || value_of(fields, std::string(kHeader) + name);
      if (!is_stated && !value.empty()) all.push_back({"h." + name, value});
    }
  }
  all.insert(all.end(), parameters.begin(), parameters.end());
  return all;
}

core::Refusal set_option(const Field& option, core::MessageOptions& options) {
  const auto& [name, value] = option;
  if (name == "id") {
    options.id = value;
  } else if (name == "key") {
    options.key = value;
  } else if (name == "delay") {
    const auto delay = core::parse_duration(value);
    if (!delay) return core::Error{core::ErrorCode::kSyntax, "a delay has a unit, as in 30s or 5m"};
    options.delay = *delay;
  } else if (name == "priority") {
    const auto priority = core::parse_number(value);
    if (!priority) return core::Error{core::ErrorCode::kSyntax, "priority is from 0 to 9"};
    options.priority = *priority;
  } else if (name == "require_queue" || name == "outcome") {
    const auto is_on = parse_flag(value);
    if (!is_on) return core::Error{core::ErrorCode::kSyntax, name + " takes true or false"};
    (name == "outcome" ? options.wants_outcome : options.requires_queue) = *is_on;
  } else {
    return core::Error{core::ErrorCode::kSyntax,
                       core::quote("Holler-" + name) +
                           " means nothing; a header of the message is Holler-Header-NAME"};
  }
  return std::nullopt;
}

}  // namespace

core::Refusal read_publish_attributes(const Fields& fields, const Fields& parameters,
                                      PublishAttributes& out) {
  std::set<std::string> seen;
  for (const Field& attribute : all_attributes(fields, parameters)) {
    const std::string_view name = attribute.name;
    core::Refusal error;
    if (name.starts_with("h.")) {
      error = core::append_header(out.headers, {name.substr(2), attribute.value});
    } else if (!seen.insert(attribute.name).second) {
      error = {core::ErrorCode::kSyntax, attribute.name + " is given twice"};
    } else if (name == "reply") {
      error = core::check_topic(out.reply = attribute.value);
    } else {
      error = set_option(attribute, out.options ? *out.options : out.options.emplace());
    }
    if (error) return error;
  }
  return std::nullopt;
}

}  // namespace holler::http
