#include "broker/engine/backups.h"

#include <utility>

namespace holler::engine {

using core::Error;
using core::ErrorCode;

core::Refusal Backups::read(const Command& command, bool from_start) {
  if (ticket_ || (backup_ && reader_ != command.client)) {
    return Error{ErrorCode::kLimit, "another backup is being read; try again when it is done"};
  }
  if (auto refusal = catalog_.open_disk()) return refusal;
  if (from_start) {
    backup_.reset();
  } else if (!backup_) {
    return Error{ErrorCode::kStorage, "no backup is under way; start again"};
  }
  reader_ = command.client;
  ticket_ = command.ticket;
  return std::nullopt;
}

void Backups::step() {
  waits_for_output_ = ticket_ && !output_.ask(OutputRoom::Use::kBackup);
  if (!ticket_ || waits_for_output_) return;
  Answer answer{*ticket_};
  std::optional<std::string> bytes;
  try {
    if (!backup_) backup_ = disk_.store().start_backup();
    bytes = backup_->next();
  } catch (const StoreError& error) {
    if (error.kind() == StoreError::Kind::kUnknown) throw;
    answer.refusal = {ErrorCode::kStorage, error.what()};
  }
  if (bytes && bytes->empty()) return;
  if (!bytes) backup_.reset();
  answer.results = std::make_shared<Results>(Results{.backup = std::move(bytes).value_or("")});
  output_.take(answer.results->backup.size());
  events_.push_back({reader_, std::move(answer)});
  ticket_.reset();
}

void Backups::end(core::ClientId client, const Error& error) {
  if (client != reader_) return;
  backup_.reset();
  waits_for_output_ = false;
  if (const auto ticket = std::exchange(ticket_, {})) {
    events_.push_back({client, Answer{*ticket, error}});
  }
}

}  // namespace holler::engine
