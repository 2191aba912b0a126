#include "broker/protocols/line/codec/scan.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <bit>

namespace holler::line {
namespace {

bool is_plain_at(std::string_view text, std::size_t at) {
  const auto byte = static_cast<unsigned char>(text[at]);
  if (byte == 0xC2) return at + 1 == text.size() || (text[at + 1] & 0xE0) != 0x80;
  return (byte >= 0x20 || byte == '\t') && byte != 0x7F && byte != 0xFF;
}

#ifdef __SSE2__
// NOLINTBEGIN(portability-simd-intrinsics)
constexpr std::size_t kVector = sizeof(__m128i);

__m128i load(const char* bytes) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes)); }

// Adding one makes printable ASCII the only bytes above 0x20, as signed numbers.
__m128i printable_ascii(const char* bytes) {
  return _mm_cmpgt_epi8(_mm_add_epi8(load(bytes), _mm_set1_epi8(1)), _mm_set1_epi8(0x20));
}

// A bit for each byte that may not be plain: controls but tab, 0x7F, 0xFF and 0xC2.
unsigned candidate_mask(const char* bytes) {
  const __m128i all = load(bytes);
  const auto equal = [&](int value) {
    return _mm_cmpeq_epi8(all, _mm_set1_epi8(static_cast<char>(value)));
  };
  const __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(all, _mm_set1_epi8(0x1F)), all);
  const __m128i high = _mm_or_si128(_mm_or_si128(equal(0x7F), equal(0xFF)), equal(0xC2));
  return static_cast<unsigned>(
      _mm_movemask_epi8(_mm_or_si128(_mm_andnot_si128(equal('\t'), low), high)));
}

// Skips printable ASCII, which takes a third of the instructions that the full test does.
std::size_t ascii_prefix(std::string_view text) {
  std::size_t at = 0;
  for (; at + 2 * kVector <= text.size(); at += 2 * kVector) {
    const auto first = static_cast<unsigned>(_mm_movemask_epi8(printable_ascii(&text[at])));
    const auto second =
        static_cast<unsigned>(_mm_movemask_epi8(printable_ascii(&text[at + kVector])));
    if (const unsigned others = ~(first | second << kVector); others != 0) {
      return at + static_cast<std::size_t>(std::countr_zero(others));
    }
  }
  return at;
}
// NOLINTEND(portability-simd-intrinsics)
#endif

}  // namespace

std::size_t plain_prefix_portable(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && is_plain_at(text, at)) ++at;
  return at;
}

std::size_t plain_prefix(std::string_view text) {
  std::size_t at = 0;
#ifdef __SSE2__
  at = ascii_prefix(text);
  if (at < text.size() && text[at] == '\n') return at;
  for (; at + kVector <= text.size(); at += kVector) {
    for (unsigned found = candidate_mask(&text[at]); found != 0; found &= found - 1) {
      const std::size_t candidate = at + static_cast<std::size_t>(std::countr_zero(found));
      if (!is_plain_at(text, candidate)) return candidate;
    }
  }
#endif
  return at + plain_prefix_portable(text.substr(at));
}

}  // namespace holler::line
