#include "broker/cluster/valkey/resp.h"

#include <utility>

#include "broker/core/text/units.h"

namespace holler::cluster {
namespace {

constexpr std::size_t kMaxLineSize = 4 * core::kKiB;
constexpr std::size_t kMaxDepth = 8;
constexpr std::string_view kLineEnd = "\r\n";

}  // namespace

std::optional<RespValue> RespReader::next(std::string_view& input) {
  while (!input.empty() && !failed_) {
    if (text_missing_ > 0) {
      const std::string_view part = input.substr(0, text_missing_);
      input.remove_prefix(part.size());
      text_missing_ -= part.size();
      const bool is_wanted = text_.kind == RespValue::Kind::kText;
      if (is_wanted) text_.text.append(part);
      if (text_missing_ > 0) break;
      failed_ = is_wanted && !text_.text.ends_with(kLineEnd);
      if (failed_) break;
      if (is_wanted) text_.text.resize(text_.text.size() - kLineEnd.size());
      return finish(std::exchange(text_, {}));
    }
    const std::size_t end = input.find('\n');
    const std::size_t size = end == std::string_view::npos ? input.size() : end + 1;
    failed_ = line_.size() + size > kMaxLineSize;
    if (failed_) break;
    line_.append(input.substr(0, size));
    input.remove_prefix(size);
    if (end == std::string_view::npos) break;
    if (auto value = read_line(std::exchange(line_, {}))) return finish(std::move(*value));
  }
  return std::nullopt;
}

std::optional<RespValue> RespReader::read_line(std::string_view line) {
  using enum RespValue::Kind;
  failed_ = line.size() <= kLineEnd.size() || !line.ends_with(kLineEnd);
  if (failed_) return std::nullopt;
  const char type = line.front();
  const std::string_view rest = line.substr(1, line.size() - 1 - kLineEnd.size());
  if (type == '+') return RespValue{kText, std::string(rest)};
  if (type == '-') return RespValue{kError, std::string(rest)};
  if (type == ':') return RespValue{kNumber, std::string(rest)};

  const bool is_array = type == '*';
  const auto size = core::parse_number(rest);
  failed_ = (!is_array && type != '$') ||
            (rest != "-1" && size.value_or(UINT64_MAX) > UINT32_MAX) ||
            (is_array && elements_left_.size() == kMaxDepth);
  if (failed_) return std::nullopt;
  if (!size || (is_array && *size == 0)) return RespValue{kNothing};
  if (is_array) {
    elements_left_.push_back(*size);
  } else {
    text_missing_ = *size + kLineEnd.size();
    text_.kind = *size <= max_string_size_ ? kText : kTooLarge;
    if (text_.kind == kText) text_.text.reserve(text_missing_);
  }
  return std::nullopt;
}

RespValue RespReader::finish(RespValue value) {
  value.depth = elements_left_.size();
  while (!elements_left_.empty() && --elements_left_.back() == 0) elements_left_.pop_back();
  value.still_open = elements_left_.size();
  return value;
}

}  // namespace holler::cluster
