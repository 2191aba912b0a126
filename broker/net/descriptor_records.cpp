#include "broker/net/descriptor_records.h"

#include <event2/event.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <functional>

namespace holler::net {
namespace {

struct alignas(std::max_align_t) Record {
  std::array<std::byte, 16> bytes;
};

// Global because libevent's hooks are. Pages that are never reached cost nothing.
std::array<Record, std::size_t{1} << 18U> records;
std::atomic<std::size_t> records_used;

bool is_record(const void* memory) {
  return std::less_equal<>()(records.data(), memory) &&
         std::less<>()(memory, records.data() + records.size());
}

void* allocate(std::size_t size) {
  const std::size_t index = size == sizeof(Record) ? records_used++ : records.size();
  return index < records.size() ? &records[index] : std::malloc(size);
}

void* reallocate(void* memory, std::size_t size) {
  if (!is_record(memory)) return std::realloc(memory, size);
  void* moved = std::malloc(size);
  return moved == nullptr ? nullptr : std::memcpy(moved, memory, std::min(size, sizeof(Record)));
}

void release(void* memory) {
  if (!is_record(memory)) std::free(memory);
}

}  // namespace

void keep_descriptor_records_apart() { event_set_mem_functions(allocate, reallocate, release); }

}  // namespace holler::net
