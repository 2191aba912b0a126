#pragma once

#include <array>
#include <filesystem>
#include <mutex>
#include <optional>

#include "broker/net/handles.h"
#include "broker/net/tls/file_stamp.h"
#include "broker/net/tls/identity.h"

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
  using Stamps = std::array<FileStamp, 3>;

  // These three throw a sentence for the user, and then change nothing. A change is for new
  // connections; those that exist go on as they are.
  explicit TlsContext(const TlsSettings& settings) { reload(settings); }
  Identity reload(const TlsSettings& settings);
  // Reads the files in use again. Returns nothing if they have not changed.
  std::optional<Identity> renew();

  // Of the files in use, as they are now.
  Stamps stamps() const;
  // Its warnings include those about the client CA.
  Identity identity() const;
  Handle<ssl_st> new_session() const;

 private:
  Identity load(const TlsSettings& settings);

  // Held while files are read, so that a renewal cannot undo a reload. No loop waits for it.
  mutable std::mutex files_mutex_;
  TlsSettings settings_;
  Stamps loaded_;

  mutable std::mutex mutex_;
  Handle<ssl_ctx_st> context_;
  Identity identity_;
};

}  // namespace holler::net
