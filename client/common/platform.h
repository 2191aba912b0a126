#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <thread>

// Every call that only Linux or glibc has, each beside what POSIX offers in its place. Defining
// HOLLER_POSIX_ONLY selects the POSIX forms on Linux too, so that they can be tested there.
#if defined(__linux__) && !defined(HOLLER_POSIX_ONLY)
#define HOLLER_LINUX
#include <malloc.h>
#include <sched.h>
#include <sys/ioctl.h>
#endif

namespace holler::platform {

enum class Blocking : bool { kNo, kYes };

inline void set_socket_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof(value));
}

#ifdef HOLLER_LINUX

// Like pipe(), but no child program inherits the ends.
inline int open_pipe(std::array<int, 2>& ends, Blocking blocking) {
  return ::pipe2(ends.data(), O_CLOEXEC | (blocking == Blocking::kNo ? O_NONBLOCK : 0));
}

// Like socket(), but it does not block, and no child program inherits it.
inline int open_tcp_socket(int family) {
  return ::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

// A dead peer is then noticed in two minutes, where the system's default takes two hours.
inline void shorten_keepalive(int socket) {
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

// The kernel takes no more output while it has this much that it has not sent.
inline void limit_unsent_bytes(int socket, int bytes) {
  set_socket_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, bytes);
}

// Bytes that the kernel has taken and the peer has not; 0 where the system does not tell.
inline std::size_t bytes_in_flight(int socket) {
  int bytes = 0;
  ::ioctl(socket, TIOCOUTQ, &bytes);
  return static_cast<std::size_t>(bytes);
}

// Lengthens a file with blocks that are its own but have not been written. It may do less, or
// nothing.
inline void preallocate(int file, off_t offset, off_t bytes) {
  ::fallocate(file, 0, offset, bytes);
}

// The CPUs that this process may run on.
inline std::size_t allowed_cpus() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
    return std::thread::hardware_concurrency();
  }
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

#else

// Another thread can start a child program before these flags are set.
inline int with_flags(int descriptor, Blocking blocking) {
  if (descriptor < 0) return descriptor;
  ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  if (blocking == Blocking::kNo) ::fcntl(descriptor, F_SETFL, O_NONBLOCK);
  return descriptor;
}

inline int open_pipe(std::array<int, 2>& ends, Blocking blocking) {
  if (::pipe(ends.data()) != 0) return -1;
  for (const int end : ends) with_flags(end, blocking);
  return 0;
}

inline int open_tcp_socket(int family) {
  return with_flags(::socket(family, SOCK_STREAM, 0), Blocking::kNo);
}

inline void shorten_keepalive(int /*socket*/) {}
inline void limit_unsent_bytes(int /*socket*/, int /*bytes*/) {}
inline std::size_t bytes_in_flight(int /*socket*/) { return 0; }
inline void preallocate(int /*file*/, off_t /*offset*/, off_t /*bytes*/) {}
inline std::size_t allowed_cpus() { return std::thread::hardware_concurrency(); }

#endif

#if defined(HOLLER_LINUX) && defined(__GLIBC__)

inline void return_free_pages() { ::malloc_trim(0); }

// Left to itself, glibc raises both limits after a large allocation, and then keeps the memory of
// such allocations in each thread's arena.
inline void keep_large_allocations_apart() {
  constexpr int kLarge = 1024 * 1024;
  ::mallopt(M_MMAP_THRESHOLD, kLarge);
  ::mallopt(M_TRIM_THRESHOLD, 4 * kLarge);
}

#else

inline void return_free_pages() {}
inline void keep_large_allocations_apart() {}

#endif

}  // namespace holler::platform
