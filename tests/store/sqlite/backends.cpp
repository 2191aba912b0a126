#include "broker/store/sqlite/open.h"
#include "tests/store/fixture.h"

namespace holler::store {
namespace {

std::unique_ptr<Store> on_disk(const std::filesystem::path& directory, std::size_t max_bytes) {
  return sqlite::open_on_disk({.directory = directory, .max_disk = max_bytes, .jump_seq = false});
}

std::unique_ptr<Store> in_memory(const std::filesystem::path&, std::size_t max_bytes) {
  return sqlite::open_in_memory(max_bytes);
}

INSTANTIATE_TEST_SUITE_P(Sqlite, StoreContract,
                         testing::Values(Backend{"Disk", on_disk, true},
                                         Backend{"Memory", in_memory, false}),
                         [](const auto& backend) { return backend.param.name; });

}  // namespace
}  // namespace holler::store
