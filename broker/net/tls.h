#pragma once

#include <filesystem>
#include <mutex>

#include "broker/net/handles.h"

namespace holler::net {

// The files are PEM.
struct TlsSettings {
  std::filesystem::path certificate;  // The server's own first, then any intermediate ones.
  std::filesystem::path key;
  std::filesystem::path client_ca;  // If empty, no client is asked for a certificate.
  bool require_client_certificate = false;
};

// The server's side of TLS 1.2 and later, for any thread.
class TlsContext {
 public:
  // Both throw a sentence for the user, and then change nothing.
  explicit TlsContext(const TlsSettings& settings) { reload(settings); }
  // For new connections; those that exist go on as they are.
  void reload(const TlsSettings& settings);

  Handle<ssl_st> new_session() const;

 private:
  mutable std::mutex mutex_;
  Handle<ssl_ctx_st> context_;
};

}  // namespace holler::net
