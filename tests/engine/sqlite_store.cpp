#include "tests/engine/engine_fixture.h"

namespace holler::engine {

std::unique_ptr<store::Store> open_engine_store(const std::filesystem::path& directory) {
  return sqlite::open_on_disk({.directory = directory, .jump_seq = false});
}

}  // namespace holler::engine
