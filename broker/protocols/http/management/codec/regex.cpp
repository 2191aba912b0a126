#include "broker/protocols/http/management/codec/regex.h"

#include <algorithm>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/http/management/codec/body.h"

namespace holler::http::management {
namespace {

constexpr std::size_t kMaxPatternSize = 512;  // This also bounds the depth of recursion.
// In bytes of a name that are looked at. This is some tens of milliseconds.
constexpr std::size_t kMaxRegexWork = 30'000'000;
constexpr std::size_t kWorkOfAStep = 16;

[[noreturn]] void reject_pattern() {
  reject(
      "the regular expression is malformed, or has more than classes, groups, alternatives, "
      "repeats, anchors and lookaheads");
}

std::size_t index_of(char byte) { return static_cast<unsigned char>(core::to_lower(byte)); }

std::bitset<256> byte_range(char first, char last) {
  std::bitset<256> bytes;
  for (unsigned each = static_cast<unsigned char>(first); each <= static_cast<unsigned char>(last);
       ++each) {
    bytes.set(index_of(static_cast<char>(each)));
  }
  return bytes;
}

}  // namespace

Regex::Regex(std::string_view pattern) : rest_(pattern) {
  if (pattern.size() > kMaxPatternSize) reject("a regular expression takes up to 512 bytes");
  root_ = read_choice();
  if (!rest_.empty()) reject_pattern();
}

bool Regex::take(std::string_view prefix) {
  if (!rest_.starts_with(prefix)) return false;
  rest_.remove_prefix(prefix.size());
  return true;
}

char Regex::take_byte() {
  if (rest_.empty()) reject_pattern();
  return std::exchange(rest_, rest_.substr(1)).front();
}

std::size_t Regex::take_count() {
  const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
  const auto count = core::parse_number(digits);
  if (!count || *count > kMaxName) reject_pattern();
  rest_.remove_prefix(digits.size());
  return *count;
}

Regex::Node Regex::read_choice() {
  Node choice{Node::Kind::kChoice, {}, {Node()}};
  while (!rest_.empty() && rest_.front() != ')') {
    if (take("|")) {
      choice.parts.emplace_back();
    } else {
      choice.parts.back().parts.push_back(read_repeat());
    }
  }
  return choice;
}

Regex::Node Regex::read_repeat() {
  Node atom = read_atom();
  Node repeated{Node::Kind::kRepeat};
  if (take("+")) {
    repeated.least = 1;
  } else if (take("?")) {
    repeated.most = 1;
  } else if (take("{")) {
    repeated.least = repeated.most = take_count();
    if (take(",")) repeated.most = rest_.starts_with('}') ? kUnbounded : take_count();
    if (!take("}") || repeated.most < repeated.least) reject_pattern();
  } else if (!take("*")) {
    return atom;
  }
  take("?");  // Being lazy does not change whether there is a match.
  repeated.parts.push_back(std::move(atom));
  return repeated;
}

Regex::Node Regex::read_atom() {
  using enum Node::Kind;
  if (take("^")) return {kStart};
  if (take("$")) return {kEnd};
  if (take(".")) return {kByte, Bytes().set()};
  if (take("[")) return {kByte, read_class()};
  if (take("\\")) return {kByte, read_escape()};
  if (!take("(")) {
    const char byte = take_byte();
    if (byte == '*' || byte == '+' || byte == '?') reject_pattern();
    return {kByte, byte_range(byte, byte)};
  }
  Node group;
  if (take("?=")) {
    group.kind = kAhead;
  } else if (take("?!")) {
    group.kind = kNotAhead;
  } else {
    take("?:");
  }
  group.parts.push_back(read_choice());
  if (!take(")")) reject_pattern();
  return group;
}

Regex::Bytes Regex::read_class() {
  const bool is_negated = take("^");
  Bytes bytes;
  for (bool is_first = true; is_first || !take("]"); is_first = false) {
    if (rest_.starts_with("[:")) reject_pattern();
    if (take("\\")) {
      bytes |= read_escape();
      continue;
    }
    const char first = take_byte();
    const bool is_range = !rest_.starts_with("-]") && take("-");
    bytes |= byte_range(first, is_range ? take_byte() : first);
  }
  return is_negated ? ~bytes : bytes;
}

Regex::Bytes Regex::read_escape() {
  const char byte = take_byte();
  const char lower = core::to_lower(byte);
  const Bytes digits = byte_range('0', '9');
  Bytes bytes = byte_range(byte, byte);
  if (lower == 'd') {
    bytes = digits;
  } else if (lower == 'w') {
    bytes = digits | byte_range('a', 'z') | byte_range('_', '_');
  } else if (lower == 's') {
    bytes = byte_range('\t', '\r') | byte_range(' ', ' ');
  } else if (core::is_letter(byte) || (bytes & digits).any()) {
    reject_pattern();
  }
  return byte == lower ? bytes : ~bytes;
}

bool Regex::is_found_in(std::string_view name) {
  name_ = name.substr(0, kMaxName);
  return advance(root_, Positions().set() >> (kMaxName - name_.size())).any();
}

Regex::Positions Regex::advance(const Node& node, Positions from) {
  const bool is_dead_end = from.none();
  work_ += kWorkOfAStep + (is_dead_end ? 0 : name_.size());
  if (work_ > kMaxRegexWork) reject("the regular expression takes too long; use a simpler one");
  if (is_dead_end) return from;
  Positions to;
  switch (node.kind) {
    case Node::Kind::kByte:
      for (std::size_t at = 0; at < name_.size(); ++at)
        to[at + 1] = from[at] && node.bytes[index_of(name_[at])];
      return to;
    case Node::Kind::kStart:
      return to.set(0, from[0]);
    case Node::Kind::kEnd:
      return to.set(name_.size(), from[name_.size()]);
    case Node::Kind::kSequence:
      for (auto part = node.parts.begin(); part != node.parts.end() && from.any(); ++part)
        from = advance(*part, from);
      return from;
    case Node::Kind::kChoice:
      for (const Node& part : node.parts) to |= advance(part, from);
      return to;
    case Node::Kind::kRepeat:
      return repeat(node, from);
    default:
      return look_ahead(node, from);
  }
}

Regex::Positions Regex::repeat(const Node& node, Positions from) {
  const Node& part = node.parts.front();
  for (std::size_t count = 0; count < node.least && from.any(); ++count) from = advance(part, from);
  Positions reached = from;
  if (part.kind == Node::Kind::kByte && node.most == kUnbounded) {  // Such as .*, in one pass.
    for (std::size_t at = 0; at < name_.size(); ++at) {
      if (reached[at] && part.bytes[index_of(name_[at])]) reached.set(at + 1);
    }
    return reached;
  }
  for (std::size_t count = node.least; count < node.most && from.any(); ++count) {
    from = advance(part, from) & ~reached;
    reached |= from;
  }
  return reached;
}

Regex::Positions Regex::look_ahead(const Node& node, Positions from) {
  for (std::size_t at = 0; at <= name_.size(); ++at) {
    if (!from[at]) continue;
    from[at] =
        advance(node.parts.front(), Positions().set(at)).any() == (node.kind == Node::Kind::kAhead);
  }
  return from;
}

}  // namespace holler::http::management
