#include <fmt/format.h>

#include <type_traits>
#include <utility>

#include "broker/engine/engine.h"

// The part of Engine that is for a store which other brokers use too.
namespace holler::engine {
namespace {

constexpr Duration kRoundInterval = std::chrono::seconds(10);

template <class T, class... Others>
constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

}  // namespace

void Engine::check_in() {
  const SharedStore::News news = disk_.sharing()->check_in(now_);
  if (news.absence) {
    if (disk_.is_usable()) throw StoreError(StoreError::Kind::kUndone, *news.absence);
    if (std::exchange(absence_, *news.absence) != *news.absence) {
      warn_(fmt::format("the shared store is away: {}", absence_));
    }
    return;
  }
  const bool is_back = !disk_.is_usable();
  if (is_back) {
    disk_.resume();
    if (!std::exchange(absence_, {}).empty()) warn_("the shared store is back");
  }
  if (is_back || news.catalog) follow_catalog();
  if (is_back || news.history) follower_.wake();
  if (news.others_know_more) waits_.look_now();
  wake_shared(news);
}

void Engine::follow_catalog() {
  if (!disk_.sharing()->lock_catalog()) return;
  if (!catalog_.is_blind()) catalog_.save_shared();
  catalog_.refresh([this](Queue& queue, bool is_displaced) {
    if (is_displaced) {
      warn_(fmt::format("the queue {} in memory is dropped, as a durable one has taken its name",
                        queue.name));
    }
    dispatcher_.forget(queue);
    if (queue.dead_letters != nullptr) dispatcher_.forget(*queue.dead_letters);
  });
}

void Engine::wake_shared(const SharedStore::News& news) {
  for (const QueueId id : news.changed) {
    if (Queue* queue = catalog_.find_shared(id)) dispatcher_.note_jobs(*queue);
  }
  if (news.unserved.empty()) return;
  // Whoever stores a job sees to its expiry, so the others only step in for a broker that is gone.
  const bool is_round = now_ >= next_round_;
  if (is_round) next_round_ = now_ + kRoundInterval;
  for (const QueueId id : news.unserved) {
    Queue* queue = catalog_.find_shared(id);
    if (queue == nullptr || (queue->consumers.empty() && !is_round)) continue;
    queue->next_expiry = now_;
    queue->may_expire |= is_round;
    dispatcher_.note_removal(*queue);
  }
}

void Engine::expect_ids() {
  std::vector<std::string> ids;
  for (const Task& task : waiting_) {
    const auto* publish = std::get_if<Publish>(&task.command.order);
    if (publish != nullptr && !publish->options.id.empty()) {
      ids.push_back(Intake::fingerprint(*publish));
    }
  }
  disk_.sharing()->expect_ids(std::move(ids));
}

bool Engine::concerns_others(const Order& order) {
  const auto is_shared = [this](const auto* found, bool if_missing) {
    return found == nullptr ? if_missing : found->vault == &disk_;
  };
  const auto queue = [&](std::string_view name, bool if_missing = true) {
    return is_shared(catalog_.find(name), if_missing);
  };
  const auto exchange = [&](std::string_view name, bool if_missing = true) {
    return is_shared(catalog_.exchanges().find(name), if_missing);
  };
  const auto concerns = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, Declare>) {
      return queue(each.name, !each.memory && !each.temporary);
    } else if constexpr (kIsOneOf<T, Unbind, Drop, DeleteQueue>) {
      return queue(each.name);
    } else if constexpr (kIsOneOf<T, DeclareQueue>) {
      return !each.passive && queue(each.name, each.traits.durable && !each.traits.exclusive);
    } else if constexpr (kIsOneOf<T, DeclareExchange>) {
      return !each.passive && !each.name.starts_with(kReservedPrefix) &&
             exchange(each.name, each.traits.durable);
    } else if constexpr (kIsOneOf<T, DeleteExchange>) {
      return exchange(each.name);
    } else if constexpr (kIsOneOf<T, Bind>) {
      return exchange(each.source) &&
             (each.to_exchange ? exchange(each.destination) : queue(each.destination));
    } else {
      return kIsOneOf<T, Keep, Forget>;
    }
  };
  return std::visit(concerns, order);
}

core::Refusal Engine::prepare_shared_change() {
  if (disk_.failure()) return disk_.failure();
  follow_catalog();
  catalog_.save_shared();
  return std::nullopt;
}

void Engine::hold_back(Task& task, Answer answer) {
  disk_.store();  // Definitions that are only gathered have no version yet.
  const SharedStore& sharing = *disk_.sharing();
  if (sharing.all_know(sharing.catalog_version())) {
    events_.push_back({task.command.client, std::move(answer)});
    return;
  }
  answer.survives_rollback = true;  // That of a later group.
  task.progress = std::make_unique<Task::Progress>(Task::Progress{.answer = std::move(answer)});
  waits_.await_others(task, disk_);
}

}  // namespace holler::engine
