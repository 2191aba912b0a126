#include "broker/engine/commands/backups.h"

#include <utility>

namespace holler::engine {

Refusal Backups::read(const Submission& from, bool from_start) {
  if (pending_command_ || (backup_ && reader_ != from.client)) {
    return Error{ErrorCode::kLimit, "another backup is being read; try again when it is done"};
  }
  if (from_start) {
    backup_.reset();
  } else if (!backup_) {
    return Error{ErrorCode::kStorage, "no backup is under way; start again"};
  }
  reader_ = from.client;
  pending_command_ = from.command_id;
  return std::nullopt;
}

void Backups::step() {
  waits_for_output_ = pending_command_ && !durable_lane_.output.ask(OutputBudget::Use::kBackup);
  if (!pending_command_ || waits_for_output_) return;
  Answer answer{*pending_command_};
  std::optional<std::string> bytes;
  try {
    if (!backup_) {
      backup_ = durable_lane_.store.call([](store::Store& store) { return store.start_backup(); });
    }
    bytes = durable_lane_.store.call([this](store::Store&) { return backup_->next(); });
  } catch (const StoreError& error) {
    if (error.kind() == StoreError::Kind::kUnknown) throw;
    answer.refusal = {ErrorCode::kStorage, error.what()};
  }
  if (bytes && bytes->empty()) return;  // The copy is still being made.
  if (!bytes) backup_.reset();
  answer.results = std::make_shared<Results>(Results{.backup = std::move(bytes).value_or("")});
  durable_lane_.output.take(answer.results->backup.size());
  durable_lane_.events.push_back({reader_, std::move(answer)});
  pending_command_.reset();
}

void Backups::end(ClientId client, const Error& error) {
  if (client != reader_) return;
  backup_.reset();
  waits_for_output_ = false;
  if (const auto command_id = std::exchange(pending_command_, {})) {
    durable_lane_.events.push_back({client, Answer{*command_id, error}});
  }
}

}  // namespace holler::engine
