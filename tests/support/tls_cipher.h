#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

struct ssl_st;

namespace holler::test {

// A TLS client that sees no socket, and so can serve a sending and a reading thread at once.
// It does not verify the server.
class TlsCipher {
 public:
  TlsCipher();

  // Appends the text in `wire` to `text`. Throws if the stream is broken.
  void decrypt(std::string_view wire, std::string& text);
  // These two return what is to be sent. With no text, that is the handshake's next step.
  std::string encrypt(std::string_view text);
  std::string close_notify();

  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] bool has_seen_close_notify() const;

 private:
  std::string take_output();

  mutable std::mutex mutex_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

}  // namespace holler::test
