#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "broker/net/handles.h"

namespace holler::net {

using Certificates = std::vector<Handle<x509_st>>;

// A file of certificates or with a key. Failures are thrown as an error message for the user.
struct PemFile {
  std::string_view role;  // Such as "TLS key".
  std::filesystem::path path;

  // At least one.
  Certificates read_certificates() const;
  Handle<evp_pkey_st> read_key() const;

  std::string name() const;
  [[noreturn]] void refuse(std::string_view why) const;
  // Adds the reason that OpenSSL has just given.
  [[noreturn]] void refuse_with_error(std::string_view why) const;
};

// In quotes, and safe for a log.
std::string subject_of(const x509_st* certificate);
std::string issuer_of(const x509_st* certificate);

std::chrono::sys_seconds expiry_of(const x509_st* certificate);
std::string format_date(std::chrono::sys_seconds time);
// Such as `"CN=a" expired on ...`. Empty if the certificate is valid now.
std::string check_dates(const x509_st* certificate);

}  // namespace holler::net
