#include "broker/store/sqlite/files/state_file.h"

#include <utility>

#include "broker/store/record.h"
#include "broker/store/store.h"

namespace holler::sqlite {
namespace {

constexpr std::size_t kStateSize = Stamp::kSize + 8;  // With its checksum.

}  // namespace

StateFile::StateFile(const Directory& directory, std::string vfs)
    : directory_(directory), path_(directory.path() / kStateFile), vfs_(std::move(vfs)) {
  if (!RawFile::has_bytes(path_, vfs_)) return;
  const std::string bytes = RawFile(path_, vfs_, RawFile::Access::kRead).read(0, kStateSize);
  stamp_ = Stamp::decode(store::unseal(bytes, 0).value_or(""));
  // A power cut while it was being made may leave zeros.
  is_damaged_ = !stamp_ && bytes.find_first_not_of('\0') != std::string::npos;
}

void StateFile::save(const Stamp& stamp) {
  if (!file_) {
    if (make_private_file(path_)) directory_.sync();
    file_.emplace(path_, vfs_, RawFile::Access::kCreate);
  }
  write(stamp);
  file_->sync();
}

void StateFile::try_to_save(const Stamp& stamp) {
  try {
    save(stamp);
  } catch (const store::StoreError&) {
    if (!stamp_) return;
    if (!file_) throw;
    file_->truncate();
    file_->sync();
    stamp_.reset();
  }
}

void StateFile::update(const Stamp& stamp) {
  try {
    if (file_ && stamp_) write(stamp);
  } catch (const store::StoreError&) {  // NOLINT(bugprone-empty-catch)
    // A full copy-on-write disk refuses even this, and the commit is safe all the same.
  }
}

void StateFile::write(const Stamp& stamp) {
  std::string bytes = stamp.encode();
  store::seal(bytes, 0);
  file_->write(0, bytes);
  stamp_ = stamp;
}

}  // namespace holler::sqlite
