#include "broker/store/sqlite/catalog.h"

#include <algorithm>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/store/sqlite/record.h"
#include "broker/store/store.h"

namespace holler::sqlite {

using store::QueueId;

void Catalog::load() {
  tallies_.clear();
  changed_.clear();
  for (Rows rows = tallies_of_all_.query(); rows.next();) {
    tallies_[rows.number(0)] = {.jobs = rows.number(1),
                                .delayed = rows.number(2),
                                .weighed = rows.number(3) != 0,
                                .weight = rows.number(4)};
  }
  // It does not go back with a rollback, because a Mark may outlive one.
  next_place_ = std::max(next_place_, load_place_.number().value_or(0));
  places_taken_ = false;
}

void Catalog::save() {
  for (const QueueId queue : changed_) {
    save_tally_.run(tally(queue).jobs, tally(queue).delayed, tally(queue).weight, queue);
  }
  changed_.clear();
  if (std::exchange(places_taken_, false)) save_place_.run(next_place_);
}

std::vector<store::QueueRecord> Catalog::records() {
  std::vector<store::QueueRecord> records;
  for (Rows rows = named_.query(); rows.next();) {
    store::QueueRecord& record = records.emplace_back();
    record.id = rows.number(0);
    record.name = rows.bytes(1);
    record.policy = {.attempts = static_cast<std::uint32_t>(rows.number(2)),
                     .backoff = rows.duration(3),
                     .deadline = rows.duration(4),
                     .max = static_cast<std::uint64_t>(rows.number(5)),
                     .ttl = rows.duration(6),
                     .weighed = rows.number(8) != 0};
    record.dead_letters = rows.number(7);
    for (Rows patterns = patterns_.query(record.id); patterns.next();) {
      record.patterns.emplace_back(patterns.bytes(0));
    }
  }
  return records;
}

std::string Catalog::name(QueueId queue) {
  Rows rows = name_.query(queue);
  return std::string(rows.next() ? rows.bytes(0) : "");
}

QueueId Catalog::create(std::string_view name, const store::Policy& policy, QueueId dead_letters) {
  create_.run(name, policy.attempts, policy.backoff, policy.deadline, policy.max, policy.ttl,
              dead_letters, policy.weighed);
  const QueueId queue = database_.last_rowid();
  tallies_[queue] = {.weighed = policy.weighed};
  return queue;
}

std::vector<store::Definition> Catalog::definitions() {
  std::vector<store::Definition> all;
  for (Rows rows = definitions_.query(); rows.next();) {
    const std::string_view key = rows.bytes(0);
    const auto value = unseal(rows.bytes(1), checksum(key));
    if (!value) {
      throw store::StoreError(
          store::StoreError::Kind::kUnknown,
          "the store has a damaged exchange, binding or queue under the key " + core::quote(key));
    }
    all.push_back({std::string(key), std::string(*value)});
  }
  return all;
}

void Catalog::define(std::span<const store::Definition> definitions) {
  for (const auto& [key, value] : definitions) {
    std::string record = value;
    seal(record, checksum(key));
    value.empty() ? undefine_.run(key) : define_.run(key, record);
  }
}

void Catalog::drop(QueueId queue) {
  unbind_all_.run(queue);
  drop_.run(queue);
}

void Catalog::erase(QueueId queue) {
  erase_.run(queue);
  tallies_.erase(queue);
  changed_.erase(queue);
}

Catalog::Tally& Catalog::change(QueueId queue) {
  Tally& tally = tallies_.at(queue);
  changed_.insert(queue);
  return tally;
}

std::vector<QueueId> Catalog::with_delayed_jobs() const {
  std::vector<QueueId> queues;
  for (const auto& [queue, tally] : tallies_) {
    if (tally.delayed > 0) queues.push_back(queue);
  }
  return queues;
}

std::int64_t Catalog::take_places(std::int64_t count) {
  places_taken_ = true;
  return std::exchange(next_place_, next_place_ + count);
}

}  // namespace holler::sqlite
