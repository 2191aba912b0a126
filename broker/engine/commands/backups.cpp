#include "broker/engine/commands/backups.h"
#include "broker/engine/api/permissions.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace holler::engine {
namespace {

constexpr Duration kMaxIdle = std::chrono::seconds(10);

}  // namespace

bool Backups::gives_way_to(const ReadBackup& command) const {
  if (!command.from_start) return false;
  if (command.of_all_namespaces && !is_of_all_namespaces_) return true;
  return !pending_command_ && std::chrono::abs(durable_lane_.now - last_answer_) >= kMaxIdle;
}

Refusal Backups::read(const Submission& from, const ReadBackup& command) {
  if (reader_ != from.client && gives_way_to(command)) {
    fail({ErrorCode::kLimit, "a backup of the whole broker has taken over; try again later"});
  }
  if (pending_command_ || (backup_ && reader_ != from.client)) {
    return Error{ErrorCode::kLimit, "another backup is being read; try again when it is done"};
  }
  if (command.from_start) {
    backup_.reset();
    ns_ = from.ns;
    is_of_all_namespaces_ = command.of_all_namespaces;
  } else if (!backup_ || from.ns != ns_ || command.of_all_namespaces != is_of_all_namespaces_) {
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
      const auto only =
          is_of_all_namespaces_ ? std::nullopt : std::optional(namespaces_.at(ns_).name);
      backup_ =
          durable_lane_.store.call([&](store::Store& store) { return store.start_backup(only); });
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
  last_answer_ = durable_lane_.now;
}

void Backups::end_if_forbidden(ClientId client, const ClientRights& rights) {
  if (!is_read_by(client)) return;
  if (!rights.applies_in(namespaces_.at(ns_)) ||
      (is_of_all_namespaces_ && rights.user && !rights.user->belongs_to_all(namespaces_))) {
    end(client, shut_out());
  } else if (auto refusal = rights.user ? permit(rights.user.get(), ReadBackup()) : Refusal()) {
    end(client, *refusal);
  }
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
