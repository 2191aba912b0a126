#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <utility>

#include "tests/engine/exchange_fixture.h"

namespace holler::engine {

// One client in the root namespace, and two in each of two others.
class NamespaceFixture : public ExchangeFixture {
 protected:
  static constexpr ClientId kInRoot = 1;
  static constexpr ClientId kInRed = 11;
  static constexpr ClientId kAlsoInRed = 12;
  static constexpr ClientId kInBlue = 21;
  static constexpr ClientId kAlsoInBlue = 22;

  NamespaceFixture() {
    entered = {{kInRed, "red"}, {kAlsoInRed, "red"}, {kInBlue, "blue"}, {kAlsoInBlue, "blue"}};
  }

  core::Namespace& red() { return namespace_of(kInRed); }

  Strings take_all(ClientId client, const std::string& queue) {
    while (run(client, Get{.name = queue, .no_ack = true}) == "ok" && answer().count == 1) {
    }
    EXPECT_FALSE(answer().refusal) << queue;
    return received();
  }

  // Why the last command, or its first entry, was refused.
  std::string reason() {
    const Refusal& refusal = answer().refusal_of(0);
    return refusal ? refusal->text : "";
  }
};

}  // namespace holler::engine
