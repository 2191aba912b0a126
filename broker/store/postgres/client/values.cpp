#include "broker/store/postgres/client/values.h"

#include <array>
#include <type_traits>

namespace holler::postgres {
namespace {

constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kByteaArray = 1001;
constexpr Oid kBigintArray = 1016;

void put_big_endian(char* to, std::uint64_t value, std::size_t width) {
  for (std::size_t at = width; at-- > 0; value >>= 8) to[at] = static_cast<char>(value & 0xff);
}

void append_big_endian(std::string& to, std::uint64_t value, std::size_t width) {
  std::array<char, 8> bytes{};
  put_big_endian(bytes.data(), value, width);
  to.append(bytes.data(), width);
}

// One dimension, no NULLs, the type, the length, and the first index.
constexpr std::size_t kLengthOffset = 12;
std::string array_header(Oid element) {
  std::string header;
  for (const Oid field : {1U, 0U, element, 0U, 1U}) append_big_endian(header, field, 4);
  return header;
}

}  // namespace

std::int64_t Row::number(int column) const {
  const std::string_view field = bytes(column);
  std::uint64_t value = !field.empty() && (field.front() & 0x80) != 0 ? ~0ULL : 0;
  for (const char byte : field) value = value << 8 | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(value);
}

std::string_view Row::bytes(int column) const {
  return {PQgetvalue(result_, index_, column),
          static_cast<std::size_t>(PQgetlength(result_, index_, column))};
}

template <class Element>
void Array<Element>::add(Element element) {
  if constexpr (std::is_integral_v<Element>) {
    if (empty()) encoded_ = array_header(kBigint);
    append_big_endian(encoded_, 8, 4);
    append_big_endian(encoded_, static_cast<std::uint64_t>(element), 8);
  } else {
    if (empty()) encoded_ = array_header(kBytea);
    append_big_endian(encoded_, element.size(), 4);
    encoded_.append(element);
  }
  put_big_endian(&encoded_[kLengthOffset], ++size_, 4);
}
template class Array<std::int64_t>;
template class Array<std::string_view>;

Parameter::Parameter(std::int64_t value) : type(kBigint) {
  append_big_endian(own, static_cast<std::uint64_t>(value), 8);
}

Parameter::Parameter(std::string_view value) : type(kBytea), borrowed(value) {}

Parameter::Parameter(const Numbers& values)
    : type(kBigintArray),
      own(values.empty() ? array_header(kBigint) : ""),
      borrowed(values.encoded()) {}

Parameter::Parameter(const Blobs& values)
    : type(kByteaArray),
      own(values.empty() ? array_header(kBytea) : ""),
      borrowed(values.encoded()) {}

}  // namespace holler::postgres
