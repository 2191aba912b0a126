#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <ctime>

// Preloaded, it shifts the wall clock by the seconds in the file that $SHIFT_CLOCK_FILE names, as
// a binary number. libfaketime does that too, but crashes or hangs under the sanitizers.
namespace {

int shift_file = -1;

[[gnu::constructor]] void open_shift_file() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread so far.
  if (const char* path = std::getenv("SHIFT_CLOCK_FILE")) shift_file = ::open(path, O_RDONLY);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock,
                                                            timespec* time) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  std::int64_t shift = 0;
  if (clock == CLOCK_REALTIME && shift_file >= 0) {
    ::syscall(SYS_pread64, shift_file, &shift, sizeof shift, 0L);
  }
  time->tv_sec += shift;
  return result;
}

// Some builds of libstdc++, such as conda-forge's, make the system call themselves.
std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time_point(duration_cast<duration>(seconds(time.tv_sec) + nanoseconds(time.tv_nsec)));
}
