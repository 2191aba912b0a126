#pragma once

#include <array>
#include <string>
#include <vector>

#include "broker/cluster/settings.h"
#include "broker/net/handles.h"
#include "broker/net/tls/file_stamp.h"

namespace holler::cluster {

// The broker's side of TLS to Valkey: whom it trusts, and the certificate that it shows, if any.
class ClientTls {
 public:
  // Both throw a sentence for the user, and then change nothing.
  explicit ClientTls(const Settings& settings) : settings_(settings) { renew(); }
  // Reads the files again if they have changed.
  void renew();

  net::Handle<ssl_st> new_session(std::string host) const;
  bool has_certificate() const { return !settings_.certificate.empty(); }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  const Settings& settings_;
  std::array<net::FileStamp, 3> loaded_;
  net::Handle<ssl_ctx_st> context_;
  std::vector<std::string> warnings_;
};

}  // namespace holler::cluster
