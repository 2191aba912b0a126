#include "tests/store/model.h"

#include <algorithm>
#include <array>
#include <set>

namespace holler::store {
namespace {

using Action = Settlement::Action;

std::string line(const Job& job) {
  return job.message.payload + " attempts=" + std::to_string(job.attempts) +
         " reason=" + job.reason + " key=" + job.key + " priority=" + std::to_string(job.priority) +
         " error=" + job.last_error;
}

Strings lines(const std::vector<Job>& jobs) {
  Strings result;
  for (const Job& job : jobs) result.push_back(line(job));
  return result;
}

std::string heading(QueueId queue, Counts counts, std::uint64_t size, std::uint64_t bytes) {
  return testing::PrintToString(
      std::tuple(queue, counts.waiting, counts.delayed, counts.held, size, bytes));
}

}  // namespace

std::string ModelDriver::describe(const Entry& entry) {
  return line({.attempts = entry.attempts,
               .message = {.payload = entry.payload},
               .reason = entry.reason,
               .key = entry.key,
               .priority = entry.priority,
               .last_error = entry.error});
}

void ModelDriver::expect_lasting_id(Entry& entry, const Job& job) {
  if (entry.lasting_id == 0) entry.lasting_id = job.lasting_id;
  EXPECT_EQ(job.lasting_id, entry.lasting_id);
}

void ModelDriver::change(Store& store) {
  JobStore& jobs = store.jobs();
  if (state_.queues.empty()) {
    for (const char* name : {"a", "b", "c"}) {
      state_.queues.push_back(jobs.create_queue({.name = name, .counts_bytes = true}));
    }
    store.history().keep({.pattern = "kept", .count = 1'000'000}, now_);
    first_seq_ = store.history().newest();
  }
  for (std::size_t steps = 1 + below(8); steps > 0; --steps) {
    now_ += Duration(below(5));
    const std::size_t choice = below(100);
    if (choice < 25) {
      append(jobs);
    } else if (choice < 44) {
      claim(jobs);
    } else if (choice < 54) {
      list_and_claim_one(jobs);
    } else if (choice < 80) {
      settle(jobs);
    } else if (choice < 84) {
      expire(jobs);
    } else if (choice < 92) {
      purge_or_move(jobs);
    } else if (choice < 93) {
      replace_queue(jobs);
    } else if (choice < 96) {
      keep(store.history());
    } else {
      store.tidy(now_);
    }
  }
}

void ModelDriver::commit(Store& store) {
  committing_ = true;
  store.commit();
  committing_ = false;
  committed_ = state_;
}

void ModelDriver::undo(bool reopened) {
  if (reopened) end_holds(committed_);
  state_ = committed_;
  committing_ = false;
  has_mark_ = false;
}

void ModelDriver::recover(Store& store) {
  end_holds(state_);
  if (committing_ && describe(store) == describe(state_)) committed_ = state_;
  undo(/*reopened=*/true);
}

void ModelDriver::end_holds(State& state) {
  for (Entry& entry : state.jobs) entry.held_as = 0;
}

std::string ModelDriver::new_payload() {
  const std::size_t size = below(30) == 0 ? below(10'000) : below(20);
  return std::to_string(++serial_) + std::string(size, static_cast<char>('a' + below(26)));
}

void ModelDriver::append(JobStore& jobs) {
  std::vector<OwnedMessage> contents(below(12));
  std::vector<NewJob> group;
  NewJob job{.queue = any_queue()};
  for (OwnedMessage& content : contents) {
    content.payload = new_payload();
    if (below(4) == 0) {
      job = {.queue = any_queue(),
             .key = std::array{"", "", "", "k", "l"}[below(5)],
             .priority = static_cast<std::uint8_t>(below(2) * below(10)),
             .delay = any_delay()};
    }
    job.message = &content;
    // Large messages often go to several queues, and are then shared.
    const bool is_large = content.size() >= kSharedPayloadBytes;
    for (std::size_t copies = is_large ? 1 + below(4) : 1; copies > 0; --copies) {
      if (is_large) job.queue = any_queue();
      group.push_back(job);
      state_.jobs.push_back(
          {job.queue, content.payload, std::string(job.key), job.priority, now_, now_ + job.delay});
    }
  }
  jobs.append(group, now_);
}

std::vector<std::size_t> ModelDriver::claimable(const State& state, QueueId queue, Time now) {
  std::vector<std::size_t> found;
  std::set<std::string> keys;
  for (std::size_t i = 0; i < state.jobs.size(); ++i) {
    const Entry& entry = state.jobs[i];
    if (entry.queue != queue) continue;
    const bool is_first = entry.key.empty() || keys.insert(entry.key).second;
    if (is_first && entry.held_as == 0 && entry.due <= now) found.push_back(i);
  }
  std::ranges::sort(found, {}, [&](auto i) { return std::pair(-state.jobs[i].priority, i); });
  return found;
}

void ModelDriver::claim(JobStore& jobs) {
  const QueueId queue = any_queue();
  const Amount most{1 + below(10), below(4) == 0 ? 1 + below(60) : kAll.bytes};
  const JobStore::Claim claim = jobs.claim(queue, most, now_);
  Strings expected;
  std::size_t bytes = 0;
  const auto satisfied = [&] { return expected.size() == most.count || bytes >= most.bytes; };
  for (const std::size_t i : claimable(state_, queue, now_)) {
    if (satisfied()) break;
    Entry& entry = state_.jobs[i];
    entry.held_as = claim.jobs.at(expected.size()).id;
    expect_lasting_id(entry, claim.jobs.at(expected.size()));
    ++entry.attempts;
    expected.push_back(describe(entry));
    bytes += entry.payload.size();
  }
  EXPECT_EQ(lines(claim.jobs), expected);
  if (satisfied()) {
    EXPECT_FALSE(claim.next_due);
  } else {
    const Time next = claim.next_due.value_or(Time::max());
    EXPECT_GT(next, now_);
    EXPECT_TRUE(claimable(state_, queue, next - Duration(1)).empty());
  }
}

std::vector<std::size_t> ModelDriver::in_state(QueueId queue, JobState state) const {
  std::vector<std::size_t> ready = claimable(state_, queue, now_);
  if (state == JobState::kReady) return ready;
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < state_.jobs.size(); ++i) {
    const Entry& entry = state_.jobs[i];
    if (entry.queue != queue || std::ranges::count(ready, i) > 0) continue;
    const JobState unheld = entry.due > now_ ? JobState::kDelayed : JobState::kBehindKey;
    if ((entry.held_as != 0 ? JobState::kHeld : unheld) == state) found.push_back(i);
  }
  if (state == JobState::kDelayed) {
    std::ranges::sort(found, {}, [&](auto i) { return std::pair(state_.jobs[i].due, i); });
  }
  return found;
}

void ModelDriver::list_and_claim_one(JobStore& jobs) {
  const QueueId queue = any_queue();
  const auto state = static_cast<JobState>(below(4));
  const Amount page_size{1 + below(6), kAll.bytes};
  std::vector<Job> listed;
  JobStore::Page page;
  do {
    page = jobs.list(queue, state, page.next, page_size, now_);
    listed.insert(listed.end(), page.jobs.begin(), page.jobs.end());
  } while (page.next);

  const std::vector<std::size_t> indexes = in_state(queue, state);
  ASSERT_EQ(listed.size(), indexes.size());
  for (std::size_t i = 0; i < indexes.size(); ++i) {
    EXPECT_EQ(line(listed[i]), describe(state_.jobs[indexes[i]]));
    expect_lasting_id(state_.jobs[indexes[i]], listed[i]);
  }
  if (indexes.empty()) return;

  Entry& entry = state_.jobs[indexes[below(indexes.size())]];
  EXPECT_EQ(jobs.find(queue, entry.lasting_id, now_).value().state, state);
  const std::optional<Job> claimed = jobs.claim_job(queue, entry.lasting_id, now_);
  ASSERT_EQ(claimed.has_value(), state != JobState::kHeld);
  if (!claimed) return;
  entry.held_as = claimed->id;
  entry.due = now_;
  ++entry.attempts;
  EXPECT_EQ(line(*claimed), describe(entry));
}

std::vector<ModelDriver::Entry> ModelDriver::take(std::size_t most,
                                                  const std::function<bool(const Entry&)>& chosen) {
  std::vector<Entry> taken;
  std::vector<Entry> left;
  for (Entry& entry : state_.jobs) {
    (taken.size() < most && chosen(entry) ? taken : left).push_back(std::move(entry));
  }
  state_.jobs = std::move(left);
  return taken;
}

void ModelDriver::join(const Entry& from, QueueId to, const std::string& reason) {
  state_.jobs.push_back({to, from.payload, from.key, from.priority, now_, now_, 0, reason,
                         from.error, from.lasting_id});
}

void ModelDriver::settle(JobStore& jobs) {
  std::vector<Settlement> group;
  Settlement how;
  for (const Entry& entry : state_.jobs) {
    if (entry.held_as == 0 || below(4) == 0) continue;
    if (below(3) == 0) {
      how = {.action = static_cast<Action>(below(4)),
             .delay = any_delay(),
             .to = any_queue(),
             .reason = std::array{"attempts", "nack"}[below(2)],
             .error = std::array{"", "", "timeout", "crash"}[below(4)]};
    }
    how.queue = entry.queue;
    how.job = entry.held_as;
    group.push_back(how);
  }
  if (below(2) == 0) std::ranges::shuffle(group, random_);
  jobs.settle(group, now_);
  for (const Settlement& each : group) {
    const auto is_it = [&](const Entry& e) {
      return e.queue == each.queue && e.held_as == each.job;
    };
    Entry& entry = *std::ranges::find_if(state_.jobs, is_it);
    if (each.action != Action::kReturn && !each.error.empty()) entry.error = each.error;
    if (each.action == Action::kRetry) entry.due = now_ + each.delay;
    if (each.action == Action::kReturn) --entry.attempts;
    if (each.action == Action::kRetry || each.action == Action::kReturn) {
      entry.held_as = 0;
      continue;
    }
    const Entry gone = take(1, is_it).at(0);
    if (each.action == Action::kMove) join(gone, each.to, std::string(each.reason));
  }
}

void ModelDriver::expire(JobStore& jobs) {
  const QueueId queue = state_.queues[below(2)];
  const QueueId to = state_.queues[2];
  const Time cutoff = now_ - Duration(below(100));
  JobStore::Expiry expiry;
  // One call does only some milliseconds of work.
  for (bool has_more = true; has_more;) {
    const JobStore::Expiry step = jobs.expire(queue, cutoff, to, "ttl", now_);
    expiry.moved += step.moved;
    expiry.oldest = step.oldest;
    has_more = step.moved > 0 && step.oldest && *step.oldest <= cutoff;
  }
  const auto unheld = [&](const Entry& e) { return e.queue == queue && e.held_as == 0; };
  const auto old =
      take(kAll.count, [&](const Entry& e) { return unheld(e) && e.joined <= cutoff; });
  for (const Entry& entry : old) join(entry, to, "ttl");
  EXPECT_EQ(expiry.moved, old.size());
  const auto oldest = std::ranges::find_if(state_.jobs, unheld);
  EXPECT_EQ(expiry.oldest,
            oldest == state_.jobs.end() ? std::nullopt : std::optional(oldest->joined));
}

void ModelDriver::purge_or_move(JobStore& jobs) {
  if (!has_mark_ || below(3) == 0) {
    mark_ = jobs.mark();
    has_mark_ = true;
    for (Entry& entry : state_.jobs) entry.marked = true;
  }
  const QueueId queue = any_queue();
  const QueueId to = below(2) == 0 ? any_queue() : 0;
  const std::size_t most = 1 + below(10);
  const std::size_t count =
      to == 0 ? jobs.purge(queue, mark_, most) : jobs.move(queue, mark_, most, to, now_);
  const auto taken =
      take(most, [&](const Entry& e) { return e.queue == queue && e.held_as == 0 && e.marked; });
  EXPECT_EQ(count, taken.size());
  if (to == 0) return;
  for (const Entry& entry : taken) join(entry, to, "");
}

void ModelDriver::replace_queue(JobStore& jobs) {
  const QueueId queue = state_.queues.front();
  jobs.drop_queue(queue);
  take(kAll.count, [&](const Entry& entry) { return entry.queue == queue; });
  state_.queues.erase(state_.queues.begin());
  state_.queues.push_back(
      jobs.create_queue({.name = std::to_string(++serial_), .counts_bytes = true}));
}

void ModelDriver::keep(HistoryStore& history) {
  const OwnedMessage content{.topic = "kept", .payload = new_payload()};
  history.append(std::array{&content}, now_);
  state_.history.push_back(content.payload);
}

// Both give each queue's counts, its claimable jobs in order, and its other jobs sorted.
Strings ModelDriver::describe(const State& state) const {
  Strings all = state.history;
  for (const QueueId queue : state.queues) {
    const std::vector<std::size_t> ready = claimable(state, queue, now_);
    Strings listed(ready.size());
    Counts counts;
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < state.jobs.size(); ++i) {
      const Entry& entry = state.jobs[i];
      if (entry.queue != queue) continue;
      bytes += entry.payload.size();
      if (entry.held_as != 0) {
        ++counts.held;
        continue;
      }
      ++(entry.due > now_ ? counts.delayed : counts.waiting);
      const auto index = static_cast<std::size_t>(std::ranges::find(ready, i) - ready.begin());
      (index < ready.size() ? listed[index] : listed.emplace_back()) = describe(entry);
    }
    std::sort(listed.begin() + std::ssize(ready), listed.end());
    all.push_back(heading(queue, counts, counts.waiting + counts.delayed + counts.held, bytes));
    all.insert(all.end(), listed.begin(), listed.end());
  }
  return all;
}

Strings ModelDriver::describe(Store& store) const {
  Strings all;
  if (store.history().newest() > first_seq_) {
    const auto reader = store.history().read_after("kept", first_seq_, now_);
    for (HistoryReader::Chunk chunk; !chunk.caught_up;) {
      chunk = reader->next(kAll, now_);
      for (const KeptMessage& kept : chunk.messages) all.push_back(kept.content.payload);
    }
  }
  JobStore& jobs = store.jobs();
  for (const QueueRecord& queue : jobs.queues()) {
    all.push_back(heading(queue.id, jobs.counts(queue.id, now_), jobs.size(queue.id),
                          jobs.payload_bytes(queue.id)));
    Strings listed = lines(jobs.peek(queue.id, kAll, now_));
    const auto ready = std::min(std::ssize(claimable(state_, queue.id, now_)), std::ssize(listed));
    std::sort(listed.begin() + ready, listed.end());
    all.insert(all.end(), listed.begin(), listed.end());
  }
  return all;
}

}  // namespace holler::store
