#include "broker/net/tls/client_authorities.h"

#include <fmt/format.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>

namespace holler::net {
namespace {

// Where a session keeps the std::string that says why its certificate was refused.
int refusal_index() {
  static const int kSlot =
      CRYPTO_get_ex_new_index(CRYPTO_EX_INDEX_SSL, 0, nullptr, nullptr, nullptr,
                              [](void*, void* text, CRYPTO_EX_DATA*, int, long, void*) {
                                delete static_cast<std::string*>(text);
                              });
  return kSlot;
}

bool lists_intermediate_of(X509_STORE* store, X509* authority) {
  const auto release = [](STACK_OF(X509) * stack) { sk_X509_pop_free(stack, X509_free); };
  const std::unique_ptr<STACK_OF(X509), decltype(release)> listed(X509_STORE_get1_all_certs(store));
  if (!listed) return true;  // Without memory, err on the side of refusing.
  for (int at = 0; at < sk_X509_num(listed.get()); ++at) {
    X509* each = sk_X509_value(listed.get(), at);
    if (X509_check_issued(authority, each) == X509_V_OK && X509_check_ca(each) != 0 &&
        X509_self_signed(each, 0) != 1) {
      return true;
    }
  }
  return false;
}

int verify_client(X509_STORE_CTX* check, void*) {
  if (X509_verify_cert(check) != 1) return 0;
  // The client's own certificate, intermediates that only it has sent, and then listed ones.
  const STACK_OF(X509)* chain = X509_STORE_CTX_get0_chain(check);
  const int sent = X509_STORE_CTX_get_num_untrusted(check);
  if (sent < 2) return 1;
  X509* authority = sk_X509_value(chain, sent);
  if (!lists_intermediate_of(X509_STORE_CTX_get0_store(check), authority)) return 1;

  auto* session =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()));
  auto why = std::make_unique<std::string>(fmt::format(
      "it comes from the intermediate {}, which client_ca does not list, though it lists another "
      "under {}",
      subject_of(sk_X509_value(chain, sent - 1)), subject_of(authority)));
  SSL_set_ex_data(session, refusal_index(), why.release());
  X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_UNTRUSTED);
  return 0;
}

}  // namespace

std::vector<std::string> trust_client_authorities(SSL_CTX* context, const PemFile& file,
                                                  bool require_certificate) {
  std::vector<std::string> warnings;
  for (const Handle<X509>& authority : file.read_certificates()) {
    // With their names, a browser offers only certificates that can work.
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1 ||
        SSL_CTX_add_client_CA(context, authority.get()) != 1) {
      file.refuse_with_error("OpenSSL will not take " + subject_of(authority.get()));
    }
    if (const std::string problem = check_dates(authority.get()); !problem.empty()) {
      warnings.push_back(fmt::format("in {}, {}, so it vouches for nobody", file.name(), problem));
    }
  }
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  const int required_flag = require_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | required_flag, nullptr);
  SSL_CTX_set_cert_verify_callback(context, verify_client, nullptr);
  return warnings;
}

std::string certificate_refusal(const SSL* session) {
  const long result = SSL_get_verify_result(session);
  if (result == X509_V_OK) return {};
  const auto* why = static_cast<const std::string*>(SSL_get_ex_data(session, refusal_index()));
  return why != nullptr ? *why : X509_verify_cert_error_string(result);
}

}  // namespace holler::net
