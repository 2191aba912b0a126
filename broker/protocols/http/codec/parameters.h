#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/config/value_types.h"
#include "broker/core/error.h"
#include "broker/core/text/units.h"
#include "broker/protocols/http/codec/request.h"

namespace holler::http {

// A flag with no value is on.
inline std::optional<bool> parse_flag(std::string_view text) {
  return text.empty() ? true : core::parse_switch(text);
}

// Reads the values of query parameters, and remembers the first that is malformed.
class ParameterReader {
 public:
  explicit ParameterReader(const Fields& parameters) : parameters_(parameters) {}

  const core::Refusal& refusal() const { return refusal_; }

  std::string text(std::string_view name) const {
    return std::string(value_of(parameters_, name).value_or(""));
  }
  std::optional<std::uint64_t> number(std::string_view name) {
    return parse(name, core::parse_number, "a whole number");
  }
  std::optional<core::Duration> duration(std::string_view name) {
    return parse(name, core::parse_duration, "a time with its unit, as in 250ms or 30s");
  }
  bool flag(std::string_view name) {
    return parse(name, parse_flag, "true or false").value_or(false);
  }

 private:
  template <class T>
  std::optional<T> parse(std::string_view name, std::optional<T> (*parser)(std::string_view),
                         std::string_view expected) {
    const auto given = value_of(parameters_, name);
    const std::optional<T> value = given ? parser(core::trim_blanks(*given)) : std::nullopt;
    if (given && !value && !refusal_) {
      refusal_ = {core::ErrorCode::kSyntax, std::string(name).append(" takes ").append(expected)};
    }
    return value;
  }

  const Fields& parameters_;
  core::Refusal refusal_;
};

}  // namespace holler::http
