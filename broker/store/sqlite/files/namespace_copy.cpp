#include "broker/store/sqlite/files/namespace_copy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/packed_row.h"
#include "broker/store/sqlite/row_checksums.h"

namespace holler::sqlite {
namespace {

constexpr store::NamespaceId kNoSuchNamespace = -1;
// What a row counts toward a step besides its bytes, as small rows take the most time.
constexpr std::size_t kCostOfCopiedRow = 1024;

// In each query, ?1 is the namespace. The view `own_runs` has its ranges of jobs, with the lasting
// ids of each. Records that were set aside as damaged are left out, as they name no namespace.
constexpr std::string_view kOwnRuns =
    "WITH own_runs AS NOT MATERIALIZED (SELECT last - shift - count + 1 AS first_id, "
    "last - shift AS last_id FROM queues q CROSS JOIN runs ON queue = q.id WHERE namespace = ?1) ";

struct CopiedTable {
  std::string_view name;
  std::string_view select;
};

constexpr std::string_view kPackedJobs = "job_messages";
constexpr auto kCopiedTables = std::to_array<CopiedTable>({
    {"namespaces", "SELECT * FROM namespaces WHERE id IN (0, ?1)"},
    {"queues", "SELECT * FROM queues WHERE namespace = ?1"},
    {"bindings",
     "SELECT b.* FROM bindings b CROSS JOIN queues q ON q.id = b.queue WHERE namespace = ?1 "
     "ORDER BY b.rowid"},
    {"definitions", "SELECT * FROM definitions WHERE namespace = ?1"},
    {"runs", "SELECT r.* FROM queues q CROSS JOIN runs r ON queue = q.id WHERE namespace = ?1"},
    {"job_keys",
     "SELECT k.* FROM queues q CROSS JOIN job_keys k ON queue = q.id WHERE namespace = ?1"},
    {kPackedJobs,
     "SELECT first_id, last_id, m.last, starts, records FROM own_runs CROSS JOIN job_messages m ON "
     "m.last BETWEEN first_id AND (SELECT min(last) FROM job_messages WHERE last >= last_id)"},
    {"shared_references",
     "SELECT r.* FROM own_runs CROSS JOIN shared_references r ON job BETWEEN first_id AND last_id"},
    {"shared_messages",
     "SELECT m.* FROM own_runs CROSS JOIN shared_references r ON job BETWEEN first_id AND last_id "
     "CROSS JOIN shared_messages m ON m.id = r.message "
     "WHERE r.job = (SELECT min(job) FROM shared_references WHERE message = r.message)"},
    {"next_place", "SELECT * FROM next_place"},
    {"publish_ids", "SELECT * FROM publish_ids WHERE namespace = ?1"},
    {"publish_id_batches", "SELECT * FROM publish_id_batches WHERE namespace = ?1"},
    {"retained", "SELECT * FROM retained WHERE namespace = ?1"},
    {"sessions", "SELECT * FROM sessions WHERE namespace = ?1"},
    {"history_rules", "SELECT * FROM history_rules WHERE namespace = ?1"},
    {"history_topics", "SELECT * FROM history_topics WHERE namespace = ?1"},
    {"history",
     "SELECT h.* FROM history_topics t CROSS JOIN history h ON topic = t.id WHERE namespace = ?1"},
    {"history_erased", "SELECT * FROM history_erased WHERE namespace = ?1"},
    {"history_skips", "SELECT * FROM history_skips"},
    {"history_state", "SELECT * FROM history_state"},
});

}  // namespace

NamespaceCopy::NamespaceCopy(Database& source, Database& target, std::string_view name)
    : source_(source),
      target_(target),
      id_(Statement(source, "SELECT id FROM namespaces WHERE name = ?")
              .number(name)
              .value_or(kNoSuchNamespace)) {
  set_layout(target);
  define_row_checksum(target);
  migrate(target, 0, format_steps());
  target.execute("DELETE FROM namespaces; DELETE FROM next_place; DELETE FROM history_state");
}

bool NamespaceCopy::step(std::size_t bytes) {
  const std::size_t start = target_.bytes_written();
  for (std::size_t rows = 0; table_ < kCopiedTables.size() &&
                             target_.bytes_written() - start + rows * kCostOfCopiedRow < bytes;
       ++rows) {
    const auto& [name, select] = kCopiedTables.at(table_);
    Cursor& cursor =
        cursor_ ? *cursor_ : cursor_.emplace(source_, std::string(kOwnRuns).append(select), id_);
    if (!cursor.rows.next()) {
      cursor_.reset();
      insert_.reset();
      ++table_;
    } else if (name == kPackedJobs) {
      copy_own_records(cursor.rows);
    } else {
      copy_row(name, cursor.rows);
    }
  }
  target_.commit();
  return table_ < kCopiedTables.size();
}

void NamespaceCopy::copy_row(std::string_view table, const Rows& row) {
  if (!insert_) {
    std::string values = "?";
    for (int column = 1; column < row.column_count(); ++column) values += ", ?";
    insert_.emplace(target_, fmt::format("INSERT INTO {} VALUES ({})", table, values));
  }
  insert_->run_with_row(row);
}

// A packed row may also hold the jobs of other namespaces.
void NamespaceCopy::copy_own_records(const Rows& row) {
  const PackedRow packed{row.bytes(3), row.bytes(4)};
  const store::LastingId first_in_row = row.number(2) - packed.count() + 1;
  const store::LastingId last = std::min(row.number(1), row.number(2));
  PackedRowWriter own;
  for (store::LastingId id = std::max(row.number(0), first_in_row); id <= last; ++id) {
    own.add(packed.at(id - first_in_row));
  }
  if (!own.empty()) insert_records_.run(last, own.row().starts, own.row().records);
}

}  // namespace holler::sqlite
