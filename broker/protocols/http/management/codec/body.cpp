#include "broker/protocols/http/management/codec/body.h"

#include <fmt/format.h>
#include <algorithm>
#include <utility>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/encodings.h"

namespace holler::http::management {

void reject(std::string text, core::ErrorCode code) { throw Rejection({code, std::move(text)}); }

void reject_if(const core::Refusal& refusal) {
  if (refusal) throw Rejection(*refusal);
}

Tree parse_body(std::string_view body, BodyLimits limits) {
  constexpr int kMaxBodyDepth = 16;
  if (body.empty()) return Tree::object();
  if (body.size() > limits.bytes) {
    reject("this body may have " + core::format_size(limits.bytes), core::ErrorCode::kTooLong);
  }
  const JsonShape shape = measure_json(body);
  if (shape.depth > kMaxBodyDepth || shape.values > limits.values) {
    reject(
        fmt::format("this JSON may have {} values, nested {} deep", limits.values, kMaxBodyDepth));
  }
  Tree tree = Tree::parse(body, nullptr, /*allow_exceptions=*/false);
  if (!tree.is_object()) reject("the body is not a JSON object in UTF-8");
  return tree;
}

std::string_view uploaded_file(std::string_view content_type, std::string_view body) {
  constexpr std::string_view kBoundary = "boundary=";
  constexpr std::size_t kMaxBoundary = 70;
  if (!content_type.starts_with("multipart/form-data")) return body;
  const std::size_t at = content_type.find(kBoundary);
  if (at == std::string_view::npos) reject("the form's type has no boundary");
  content_type.remove_prefix(at + kBoundary.size());
  const bool is_quoted = content_type.starts_with('"');
  if (is_quoted) content_type.remove_prefix(1);
  const std::string_view boundary = core::take_until(content_type, is_quoted ? '"' : ';');
  if (boundary.size() > kMaxBoundary) reject("the form's boundary is too long");
  const std::string separator = fmt::format("\r\n--{}", boundary);
  for (auto end = body.find(separator); end != std::string_view::npos; end = body.find(separator)) {
    const std::string_view part = body.substr(0, end);
    const std::size_t blank = part.find("\r\n\r\n");
    if (blank != std::string_view::npos &&
        part.substr(0, blank).find(" name=\"file\"") != std::string_view::npos) {
      return part.substr(blank + 4);
    }
    body.remove_prefix(end + separator.size());
  }
  reject("the form has no part named file");
}

const Tree& member(const Tree& object, std::string_view name) {
  static const Tree kAbsent;
  const auto found = object.find(name);
  return found == object.end() ? kAbsent : *found;
}

std::optional<std::string_view> text_in(const Tree& object, std::string_view name) {
  const Tree& value = member(object, name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_string()) reject(fmt::format("{} takes a string", name));
  return value.get_ref<const std::string&>();
}

std::string name_in(const Tree& object, std::string_view name,
                    std::optional<std::string_view> fallback) {
  const std::optional<std::string> exact = exact_in(object, name);
  std::optional<std::string_view> text = text_in(object, name);
  if (exact) text = *exact;
  if (!text) text = fallback;
  if (!text) reject(fmt::format("{} is missing", name));
  if (text->size() > core::kMaxNameSize) reject(fmt::format("{} takes up to 255 bytes", name));
  return std::string(*text);
}

bool flag_in(const Tree& object, std::string_view name) {
  const Tree& value = member(object, name);
  if (value.is_boolean()) return value.get<bool>();
  if (!value.is_null() && value != "true" && value != "false")
    reject(fmt::format("{} takes true or false", name));
  return value == "true";
}

std::optional<std::uint64_t> number_in(const Tree& object, std::string_view name,
                                       std::uint64_t most) {
  const Tree& value = member(object, name);
  if (value.is_null()) return std::nullopt;
  std::optional<std::uint64_t> number;
  if (value.is_number_unsigned()) number = value.get<std::uint64_t>();
  if (value.is_string()) number = core::parse_number(value.get_ref<const std::string&>());
  if (!number || *number > most)
    reject(fmt::format("{} takes a whole number from 0 to {}", name, most));
  return number;
}

std::optional<std::size_t> escaped_size(std::string_view bytes) {
  constexpr std::string_view kShortEscapes = "\"\\\b\f\n\r\t";
  constexpr std::size_t kLongEscape = std::string_view("\\u0000").size();
  std::size_t size = 0;
  while (!bytes.empty()) {
    const auto lead = static_cast<unsigned char>(bytes.front());
    std::size_t step = 1;
    if (lead >= 0x80) {
      const bool is_c1_control = lead == 0xC2 && bytes.size() > 1 &&
                                 (static_cast<unsigned char>(bytes[1]) & 0xE0U) == 0x80;
      step = is_c1_control ? 2 : core::printable_character_size(bytes);
      if (step == 0) return std::nullopt;
      size += step;
    } else if (lead >= ' ' && lead != '"' && lead != '\\') {
      ++size;
    } else {
      size += kShortEscapes.find(bytes.front()) == std::string_view::npos ? kLongEscape : 2;
    }
    bytes.remove_prefix(step);
  }
  return size;
}

bool is_all_utf8(const Tree& tree) {
  if (tree.is_string()) return escaped_size(tree.get_ref<const std::string&>()).has_value();
  if (tree.is_array())
    return std::ranges::all_of(tree.get_ref<const Tree::array_t&>(), is_all_utf8);
  return !tree.is_object() ||
         std::ranges::all_of(tree.get_ref<const Tree::object_t&>(), [](const auto& each) {
           return escaped_size(each.first).has_value() && is_all_utf8(each.second);
         });
}

void put_exact(Tree& object, const std::string& name, std::string_view bytes) {
  if (!is_all_utf8(member(object, name))) object[name + "_base64"] = to_base64(bytes);
}

std::optional<std::string> exact_in(const Tree& object, std::string_view name) {
  const std::string key = std::string(name) + "_base64";
  const auto text = text_in(object, key);
  if (!text) return std::nullopt;
  auto bytes = from_base64(*text);
  if (!bytes) reject(key + " is not base64");
  return bytes;
}

void put_name(Tree& object, const std::string& name, std::string_view bytes) {
  object[name] = bytes;
  put_exact(object, name, bytes);
}

std::string to_text(const Tree& tree) {
  return tree.dump(-1, ' ', /*ensure_ascii=*/false, Tree::error_handler_t::replace);
}

}  // namespace holler::http::management
