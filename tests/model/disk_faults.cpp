// A library for LD_PRELOAD that stalls or fails a program's writes and syncs when disk.py says so.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

namespace {

// With kLoss, writes seem to work but reach no file, and the syncs after them are disturbed.
enum class Call : std::uint32_t { kNone, kWrite, kSync, kLoss };

// Shared through the file that $DISK_FAULTS_CONTROL names. disk.py has the same fields.
struct Control {
  std::atomic<Call> call;               // The kind of call that is disturbed.
  std::atomic<std::int32_t> spared;     // How many of them go through first.
  std::atomic<std::int32_t> stalls;     // The next ones wait until this is 0,
  std::atomic<std::int32_t> failures;   // and then this many fail.
  std::atomic<std::int32_t> disturbed;  // How many have stalled or failed.
};

Control* map_control() noexcept {
  const char* path = std::getenv("DISK_FAULTS_CONTROL");
  if (path == nullptr) std::abort();
  const int file = ::open(path, O_RDWR | O_CLOEXEC);
  void* memory = ::mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) std::abort();
  ::close(file);
  return static_cast<Control*>(memory);
}

Control& control = *map_control();

bool is_due(Call call) { return control.call == call && control.spared-- <= 0; }

bool stall_or_fail(int error) {
  if (control.stalls != 0) ++control.disturbed;
  while (control.stalls != 0) ::usleep(1000);
  if (control.failures-- <= 0) return false;
  ++control.disturbed;
  errno = error;
  return true;
}

// Killing a process loses nothing that it has written, so the real sync would only cost time.
int sync_file() {
  const bool has_lost_writes = control.call == Call::kLoss && control.spared < 0;
  return (has_lost_writes || is_due(Call::kSync)) && stall_or_fail(EIO) ? -1 : 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int fsync(int /*file*/) { return sync_file(); }
int fdatasync(int /*file*/) { return sync_file(); }

ssize_t pwrite64(int file, const void* bytes, size_t size, off64_t offset) {
  if (is_due(Call::kLoss)) return static_cast<ssize_t>(size);
  if (is_due(Call::kWrite) && stall_or_fail(ENOSPC)) return -1;
  return ::syscall(SYS_pwrite64, file, bytes, size, offset);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
