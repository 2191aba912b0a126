#include "broker/net/tls/certificates.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <ctime>
#include <stdexcept>
#include <system_error>

#include "broker/core/text/text.h"

namespace holler::net {
namespace {

// Without this callback, OpenSSL would block on a prompt at the terminal.
int no_passphrase(char*, int, int, void*) { return -1; }

Handle<BIO> open_pem(const PemFile& file) {
  ERR_clear_error();
  Handle<BIO> input(BIO_new_file(file.path.c_str(), "r"));
  if (!input) file.refuse_with_error("it cannot be opened");
  return input;
}

std::string quote_name(const X509_NAME* name) {
  const Handle<BIO> output = own(BIO_new(BIO_s_mem()));
  X509_NAME_print_ex(output.get(), name, 0, XN_FLAG_SEP_CPLUS_SPC | ASN1_STRFLGS_UTF8_CONVERT);
  std::string text(BIO_ctrl_pending(output.get()), '\0');
  BIO_read(output.get(), text.data(), static_cast<int>(text.size()));
  return core::quote(text);
}

// A time that cannot be read counts as 1970.
std::chrono::sys_seconds seconds_of(const ASN1_TIME* time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(time, &parts) != 1) return {};
  return std::chrono::sys_seconds(std::chrono::seconds(::timegm(&parts)));
}

}  // namespace

Certificates PemFile::read_certificates() const {
  const Handle<BIO> input = open_pem(*this);
  Certificates all;
  while (Handle<X509> next{PEM_read_bio_X509_AUX(input.get(), nullptr, no_passphrase, nullptr)}) {
    all.push_back(std::move(next));
  }
  if (all.empty()) refuse_with_error("it must hold a certificate in PEM format");
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    refuse_with_error(
        fmt::format("its certificate number {} is cut short or damaged", all.size() + 1));
  }
  ERR_clear_error();
  return all;
}

Handle<EVP_PKEY> PemFile::read_key() const {
  Handle<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(open_pem(*this).get(), nullptr, no_passphrase, nullptr));
  if (!key) refuse_with_error("it must be a private key in PEM format, with no passphrase");
  return key;
}

std::string PemFile::name() const { return fmt::format("the {} '{}'", role, path.string()); }

void PemFile::refuse(std::string_view why) const {
  ERR_clear_error();
  throw std::runtime_error(fmt::format("cannot use {}: {}", name(), why));
}

void PemFile::refuse_with_error(std::string_view why) const {
  const unsigned long error = ERR_peek_error();
  if (ERR_SYSTEM_ERROR(error)) refuse(std::generic_category().message(ERR_GET_REASON(error)));
  const char* reason = ERR_reason_error_string(error);
  refuse(reason == nullptr ? std::string(why) : fmt::format("{} ({})", why, reason));
}

std::string subject_of(const X509* certificate) {
  return quote_name(X509_get_subject_name(certificate));
}

std::string issuer_of(const X509* certificate) {
  return quote_name(X509_get_issuer_name(certificate));
}

std::chrono::sys_seconds expiry_of(const X509* certificate) {
  return seconds_of(X509_get0_notAfter(certificate));
}

std::string format_date(std::chrono::sys_seconds time) {
  return fmt::format("{:%Y-%m-%d %H:%M:%S} UTC",
                     fmt::gmtime(std::time_t{time.time_since_epoch().count()}));
}

std::string check_dates(const X509* certificate) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (const auto end = expiry_of(certificate); end <= now) {
    return fmt::format("{} expired on {}", subject_of(certificate), format_date(end));
  }
  if (const auto start = seconds_of(X509_get0_notBefore(certificate)); start > now) {
    return fmt::format("{} is not valid until {}", subject_of(certificate), format_date(start));
  }
  return {};
}

}  // namespace holler::net
