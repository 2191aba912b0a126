#include "broker/net/descriptor_records.h"

#include <event2/event.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "broker/net/handles.h"
#include "client/common/platform.h"

namespace holler::net {
namespace {

// Global because libevent's hooks are. Pages that are never touched cost nothing.
alignas(std::max_align_t) std::array<std::byte, std::size_t{4} << 20U> arena;
std::atomic<std::size_t> arena_used;
std::size_t record_size;

bool is_record(const void* memory) {
  return std::less_equal<>()(arena.data(), memory) &&
         std::less<>()(memory, arena.data() + arena.size());
}

void* allocate(std::size_t size) {
  if (size != record_size) return std::malloc(size);
  constexpr std::size_t kAlignment = alignof(std::max_align_t);
  const std::size_t at = arena_used.fetch_add((size + kAlignment - 1) / kAlignment * kAlignment);
  return at + size <= arena.size() ? &arena[at] : std::malloc(size);
}

void* reallocate(void* memory, std::size_t size) {
  if (!is_record(memory)) return std::realloc(memory, size);
  void* moved = std::malloc(size);
  return moved == nullptr ? nullptr : std::memcpy(moved, memory, std::min(size, record_size));
}

void release(void* memory) {
  if (!is_record(memory)) std::free(memory);
}

// The record is what libevent allocates when it first watches a descriptor.
void measure_record() {
  const Descriptor socket(platform::open_tcp_socket(AF_INET));
  if (socket.get() < 0) return;
  const Handle<event_base> base = own(event_base_new());
  const Handle<event> watch =
      own(event_new(base.get(), socket.get(), EV_READ, [](int, short, void*) {}, nullptr));
  const auto measure = [](std::size_t size) { return std::malloc(record_size = size); };
  event_set_mem_functions(measure, reallocate, release);
  event_add(watch.get(), nullptr);
  event_set_mem_functions(allocate, reallocate, release);
}

}  // namespace

std::size_t keep_descriptor_records_apart() {
  measure_record();
  return record_size;
}

}  // namespace holler::net
