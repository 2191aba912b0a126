#include "client/cli/process/error_tail.h"

#include <array>
#include <cstdio>

namespace holler::cli {

void ErrorTail::read() {
  // With the few words before it, this fits in the KiB that the broker keeps of an error.
  constexpr std::size_t kTailSize = 900;
  pollfd request{.fd = pipe(), .events = POLLIN};
  if (::poll(&request, 1, 0) <= 0) return;
  std::array<char, 64 * 1024> buffer;  // As much as a pipe holds.
  const ssize_t size = ::read(pipe(), buffer.data(), buffer.size());
  if (size <= 0) {
    pipe_.close();
    return;
  }
  std::fwrite(buffer.data(), 1, static_cast<std::size_t>(size), stderr);
  tail_.append(buffer.data(), static_cast<std::size_t>(size));
  if (tail_.size() <= kTailSize) return;
  tail_.erase(0, tail_.size() - kTailSize);
  while (!tail_.empty() && (tail_.front() & 0xC0) == 0x80) tail_.erase(0, 1);  // Half a character.
}

}  // namespace holler::cli
