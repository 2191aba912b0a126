#include "broker/store/sqlite/messages.h"

#include <optional>

#include "broker/core/text/text.h"
#include "broker/store/sqlite/record.h"

namespace holler::sqlite {
namespace {

std::int64_t first_id(const Rows& rows) {
  return rows.number(0) - Bundle{rows.bytes(1)}.count() + 1;
}

}  // namespace

void Messages::add(std::int64_t id, std::span<const store::NewJob> jobs) {
  const auto write_row = [&] {
    insert_.run(id - 1, row_.bundle().starts, row_.bundle().records);
    row_.clear();
  };
  row_.clear();
  for (const store::NewJob& job : jobs) {
    pack(record_, *job.content, static_cast<std::uint64_t>(id));
    if (!row_.has_room(record_.size())) write_row();
    row_.add(record_);
    ++id;
  }
  if (!row_.empty()) write_row();
}

template <class Visit>
void Messages::each(std::int64_t id, Visit visit) {
  for (Rows rows = read_.query(id); rows.next();) {
    const std::int64_t first = first_id(rows);
    if (first > id) return;
    const Bundle bundle{rows.bytes(1), rows.bytes(2)};
    for (; id - first < bundle.count(); ++id) {
      if (!visit(bundle.at(id - first))) return;
    }
  }
}

std::int64_t Messages::read(const Run& run, Budget& budget, std::vector<store::Job>& jobs) {
  if (run.damage != 0 || budget.spent()) return 0;
  std::int64_t taken = 0;
  each(run.first_message(), [&](std::string_view record) {
    std::optional<core::OwnedMessage> content =
        unpack(record, static_cast<std::uint64_t>(run.first_message() + taken));
    if (!content) return false;
    budget.spend(content->size());
    jobs.push_back({.id = run.first() + taken,
                    .attempts = static_cast<std::uint32_t>(run.attempts),
                    .content = std::move(*content),
                    .reason = run.reason,
                    .joined = run.joined});
    return ++taken < run.count && !budget.spent();
  });
  return taken;
}

std::int64_t Messages::measure(const Run& run, Budget& budget) {
  Rows rows = sizes_.query(run.first_message());
  std::int64_t covered = 0;
  std::int64_t row_end = 0;
  std::int64_t average = 0;
  for (; covered < run.count && !budget.spent(); ++covered) {
    if (run.first_message() + covered > row_end) {
      const bool found = rows.next();
      row_end = found ? rows.number(0) : INT64_MAX;
      average = found ? rows.number(2) / (row_end - first_id(rows) + 1) : 0;
    }
    budget.spend(static_cast<std::size_t>(average));
  }
  return covered;
}

std::int64_t Messages::weigh(const Run& run) {
  std::int64_t weight = 0;
  std::int64_t id = run.first_message();
  each(id, [&](std::string_view record) {
    if (const auto content = unpack(record, static_cast<std::uint64_t>(id))) {
      weight += std::ssize(content->payload);
    }
    return ++id < run.first_message() + run.count;
  });
  return weight;
}

void Messages::erase(const Run& run) {
  const std::int64_t last = run.last - run.shift;
  // The rows at the two ends may hold other jobs too.
  const std::optional<SharedRow> head = without(run, run.first_message());
  const std::optional<SharedRow> tail =
      head && head->last >= last ? std::nullopt : without(run, last);
  erase_.run(run.first_message(), std::max({last, head ? head->last : 0, tail ? tail->last : 0}));
  for (const auto* row : {&head, &tail}) {
    if (!*row) continue;
    const Bundle rest = (*row)->rest.bundle();
    if (!rest.records.empty()) insert_.run((*row)->last, rest.starts, rest.records);
  }
}

std::optional<Messages::SharedRow> Messages::without(const Run& run, std::int64_t id) {
  const auto in_run = [&](std::int64_t each) {
    return each >= run.first_message() && each <= run.last - run.shift;
  };
  {
    // Without reading the records, which may be one huge message.
    Rows rows = sizes_.query(id);
    if (!rows.next() || first_id(rows) > id || (in_run(first_id(rows)) && in_run(rows.number(0)))) {
      return std::nullopt;
    }
  }
  Rows rows = read_.query(id);
  rows.next();
  SharedRow row{rows.number(0)};
  const std::int64_t first = first_id(rows);
  const Bundle bundle{rows.bytes(1), rows.bytes(2)};
  for (std::int64_t index = 0; index < bundle.count(); ++index) {
    row.rest.add(in_run(first + index) ? std::string_view() : bundle.at(index));
  }
  return row;
}

std::string Messages::first_record(const Run& run) {
  std::string first;
  each(run.first_message(), [&](std::string_view record) {
    first = record;
    return false;
  });
  return first;
}

void Messages::set_aside(const Run& run, std::string_view queue_name) {
  const std::string damaged = first_record(run);
  // First, so that the copy takes the same pages when the disk is full.
  erase(run);
  quarantine_.set_aside("job " + std::to_string(run.last) + " of queue " + core::quote(queue_name),
                        damaged);
}

}  // namespace holler::sqlite
