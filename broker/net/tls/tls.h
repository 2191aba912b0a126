#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "broker/net/handles.h"
#include "broker/net/tls/identity.h"

namespace holler::net {

// The files are PEM.
struct TlsSettings {
  std::filesystem::path certificate;  // The server's own first, then any intermediate ones.
  std::filesystem::path key;
  std::filesystem::path client_ca;  // If empty, no client is asked for a certificate.
  bool require_client_certificate = false;
};

// How to build an OpenSSL context from files.
struct TlsConfig {
  TlsSide side = TlsSide::kServer;
  std::vector<std::filesystem::path> files;  // A change to any of them calls for a renewal.
  // Loads the files into a new context. Throws an error message for the user.
  std::function<Identity(ssl_ctx_st*)> load;
};

TlsConfig server_tls_config(const TlsSettings& settings);

// Changes when a file is written or replaced, or a link on the way to it leads somewhere else.
struct FileStamp {
  // Empty for anything but a regular file.
  explicit FileStamp(const std::filesystem::path& path);
  bool operator==(const FileStamp&) const = default;

  std::filesystem::path resolved;
  std::filesystem::file_time_type written;
  std::time_t changed = 0;  // ctime, which a copy cannot preserve.
  std::uint64_t inode = 0;
  std::int64_t size = 0;
};

// Either side of TLS 1.2 and later, with certificates that can be replaced while it is in use.
// A replacement affects only new sessions. Any thread may call it.
class TlsContext {
 public:
  using Stamps = std::vector<FileStamp>;

  struct Renewal {
    std::optional<Identity> identity;  // Set if changed files were loaded.
    std::string new_error;  // Why they were not. Empty if the last renew() gave the same reason.
  };

  // These two throw an error message for the user, and then change nothing.
  explicit TlsContext(const TlsConfig& config) { reload(config); }

  Identity reload(const TlsConfig& config);
  // Loads the files again if they have changed. It retries after a failure, since a certificate
  // may not be valid yet.
  Renewal renew();

  // The current state of the files in use.
  Stamps stamps() const;
  // Its subject is empty if this side presents no certificate.
  Identity identity() const;
  Handle<ssl_st> new_session() const;

 private:
  Identity load(const TlsConfig& config);

  // Held while files are read, so that a renewal cannot undo a reload. new_session() does not
  // wait for it.
  mutable std::mutex files_mutex_;
  TlsConfig config_;
  Stamps loaded_stamps_;
  std::string last_error_;

  mutable std::mutex mutex_;
  Handle<ssl_ctx_st> context_;
  Identity identity_;
};

}  // namespace holler::net
