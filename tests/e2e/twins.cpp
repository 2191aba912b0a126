// With HOLLER_TEST_CLUSTER, each test's broker is a cluster of two, and its connections go to them
// in turn. The value says where the queues are:
//
//   store    in PostgreSQL, unless the test asks for memory
//   memory   in the memory of the broker that the declaring Worker is not connected to

#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/e2e/worker.h"
#include "tests/support/postgres.h"
#include "tests/support/valkey.h"

namespace holler::test {
namespace {

class ClusterForEachTest final : public testing::EmptyTestEventListener {
 public:
  explicit ClusterForEachTest(bool has_store) : has_store_(has_store) {}

  void OnTestStart(const testing::TestInfo& /*test*/) override {
    std::vector<std::string> flags{"--cluster", valkey_.emplace().url(), "--drain-time", "0s"};
    if (has_store_) flags.insert(flags.end(), {"--store", Postgres::shared().create_database()});
    Broker::make_twins(std::move(flags));
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { valkey_.reset(); }

 private:
  bool has_store_;
  std::optional<Valkey> valkey_;
};

[[maybe_unused]] const bool kIsClustered = []() noexcept {
  const char* where = ::secure_getenv("HOLLER_TEST_CLUSTER");
  if (where == nullptr) return false;
  const bool has_store = std::string_view(where) == "store";
  if (!has_store) Worker::keep_queues_on_twin();
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): no test could run without it.
  testing::UnitTest::GetInstance()->listeners().Append(new ClusterForEachTest(has_store));
  return true;
}();

}  // namespace
}  // namespace holler::test
