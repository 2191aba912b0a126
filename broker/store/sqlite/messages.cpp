#include "broker/store/sqlite/messages.h"

#include <optional>

#include "broker/core/text.h"
#include "broker/store/sqlite/record.h"

namespace holler::sqlite {

void Messages::add(std::int64_t first_id, std::span<const queue::NewJob> jobs) {
  std::int64_t id = first_id;
  for (const queue::NewJob& job : jobs) {
    pack(record_, *job.content, static_cast<std::uint64_t>(id));
    insert_.run(id++, record_);
  }
}

std::int64_t Messages::read(const Run& run, Budget& budget, std::vector<queue::Job>& jobs) {
  if (run.damage != 0) return 0;
  std::int64_t taken = 0;
  // The id seeds the checksum, so the row after one that is missing fails too.
  for (Rows rows = read_.query(run.first_message());
       taken < run.count && !budget.spent() && rows.next(); ++taken) {
    std::optional<queue::Content> content =
        unpack(rows.bytes(0), static_cast<std::uint64_t>(run.first_message() + taken));
    if (!content) break;
    budget.spend(content->size());
    jobs.push_back({.id = run.first() + taken,
                    .attempts = static_cast<std::uint32_t>(run.attempts),
                    .content = std::move(*content),
                    .reason = run.reason});
  }
  return taken;
}

std::int64_t Messages::measure(const Run& run, Budget& budget) {
  Rows rows = sizes_.query(run.first_message());
  std::int64_t covered = 0;
  bool found = true;
  while (found && covered < run.count && !budget.spent()) {
    found = rows.next();
    budget.spend(found ? static_cast<std::size_t>(rows.number(0)) : 0);
    ++covered;
  }
  return covered;
}

void Messages::erase(const Run& run) { erase_.run(run.first_message(), run.last - run.shift); }

void Messages::set_aside(const Run& run, std::string_view queue_name) {
  std::string record;
  for (Rows rows = read_one_.query(run.first_message()); rows.next();) record = rows.bytes(0);
  // First, so that the copy takes the same pages when the disk is full.
  erase(run);
  quarantine_.set_aside("job " + std::to_string(run.last) + " of queue " + core::quote(queue_name),
                        record);
}

}  // namespace holler::sqlite
