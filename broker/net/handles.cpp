#include "broker/net/handles.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <openssl/ssl.h>

namespace holler::net {

void FreeHandle::operator()(bufferevent* handle) const { bufferevent_free(handle); }
void FreeHandle::operator()(event* handle) const { event_free(handle); }
void FreeHandle::operator()(event_base* handle) const { event_base_free(handle); }
void FreeHandle::operator()(evconnlistener* handle) const { evconnlistener_free(handle); }
void FreeHandle::operator()(evbuffer* handle) const { evbuffer_free(handle); }
void FreeHandle::operator()(ssl_ctx_st* handle) const { SSL_CTX_free(handle); }
void FreeHandle::operator()(ssl_st* handle) const { SSL_free(handle); }
void FreeHandle::operator()(bio_st* handle) const { BIO_free(handle); }
void FreeHandle::operator()(evp_pkey_st* handle) const { EVP_PKEY_free(handle); }
void FreeHandle::operator()(x509_st* handle) const { X509_free(handle); }
void FreeHandle::operator()(x509_store_ctx_st* handle) const { X509_STORE_CTX_free(handle); }
void FreeHandle::operator()(x509_store_st* handle) const { X509_STORE_free(handle); }

}  // namespace holler::net
