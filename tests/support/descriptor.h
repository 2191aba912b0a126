#pragma once

#include <utility>

namespace holler::test {

// Returns `result`, or throws errno as a std::system_error if it is negative.
int checked(int result, const char* call);

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const { return number_; }
  void close();
  // Waits up to kWaitTimeout for poll() `events`, an error or a hang-up; false if none came.
  [[nodiscard]] bool wait_for(short events) const;

 private:
  int number_ = -1;
};

}  // namespace holler::test
