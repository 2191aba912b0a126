#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "tests/bench/workload.h"

namespace holler::bench {

class Broker;

// A publisher and a subscriber, on two connections made by a broker's own client library.
class Library {
 public:
  // Called on the library's thread, and not after the Library has ended.
  using Receiver = std::function<void(std::string_view topic, std::string_view payload)>;

  Library() = default;
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  Library(Library&&) = delete;
  Library& operator=(Library&&) = delete;
  virtual ~Library() = default;

  virtual void publish(const Message& message) = 0;
  // Returns once the broker has all that was published.
  virtual void flush() = 0;
};

using MakeLibrary = std::unique_ptr<Library>(const Broker&, const std::string& topic,
                                             Library::Receiver);
MakeLibrary holler_library;
MakeLibrary nats_library;

}  // namespace holler::bench
