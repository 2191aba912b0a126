#include "client/cli/process/error_tail.h"

#include <fcntl.h>

#include <array>
#include <cstdio>
#include <string_view>
#include <thread>

namespace holler::cli {
namespace {

// With the few words before it, this fits in the KiB that the broker keeps of an error.
constexpr std::size_t kTailSize = 900;
// As much as a pipe holds.
using PipeBuffer = std::array<char, 64 * 1024>;

std::string_view copy_once(Descriptor& pipe, PipeBuffer& buffer) {
  const ssize_t size = ::read(pipe.get(), buffer.data(), buffer.size());
  if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) pipe.close();
  if (size <= 0) return {};
  std::fwrite(buffer.data(), 1, static_cast<std::size_t>(size), stderr);
  return {buffer.data(), static_cast<std::size_t>(size)};
}

}  // namespace

ErrorTail::ErrorTail(int pipe) : pipe_(std::make_shared<Descriptor>(pipe)) {
  ::fcntl(pipe, F_SETFL, O_NONBLOCK);
}

void ErrorTail::read() {
  if (pipe() < 0) return;
  PipeBuffer buffer;
  tail_ += copy_once(*pipe_, buffer);
  if (tail_.size() <= kTailSize) return;
  tail_.erase(0, tail_.size() - kTailSize);
  while (!tail_.empty() && (tail_.front() & 0xC0) == 0x80) tail_.erase(0, 1);  // Half a character.
}

std::string ErrorTail::finish() {
  read();
  read();  // Sees the end of the pipe, if it has one.
  if (pipe() >= 0) {
    std::thread([pipe = pipe_] {
      for (PipeBuffer buffer; pipe->get() >= 0;) {
        if (is_ready(pipe->get(), POLLIN)) copy_once(*pipe, buffer);
      }
    }).detach();
  }
  tail_.erase(tail_.find_last_not_of(" \t\r\n") + 1);
  return tail_;
}

}  // namespace holler::cli
