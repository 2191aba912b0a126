#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

struct bio_st;
struct bufferevent;
struct event;
struct event_base;
struct evbuffer;
struct evconnlistener;
struct evp_pkey_st;
struct ssl_ctx_st;
struct ssl_st;
struct x509_st;
struct x509_store_ctx_st;
struct x509_store_st;

namespace holler::net {

struct FreeHandle {
  void operator()(bufferevent* handle) const;
  void operator()(event* handle) const;
  void operator()(event_base* handle) const;
  void operator()(evbuffer* handle) const;
  void operator()(evconnlistener* handle) const;
  void operator()(ssl_ctx_st* handle) const;
  void operator()(ssl_st* handle) const;
  void operator()(bio_st* handle) const;
  void operator()(evp_pkey_st* handle) const;
  void operator()(x509_st* handle) const;
  void operator()(x509_store_ctx_st* handle) const;
  void operator()(x509_store_st* handle) const;
};

template <class T>
using Handle = std::unique_ptr<T, FreeHandle>;

// These libraries' constructors return null only when memory or descriptors have run out.
template <class T>
Handle<T> own(T* handle) {
  if (handle == nullptr) throw std::bad_alloc();
  return Handle<T>(handle);
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

}  // namespace holler::net
