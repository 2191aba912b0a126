#include "broker/store/sqlite/export.h"

#include "broker/core/text/text.h"
#include "broker/store/sqlite/catalog.h"
#include "broker/store/sqlite/history_topic.h"
#include "broker/store/sqlite/messages.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/sqlite/record.h"
#include "broker/store/sqlite/runs.h"

namespace holler::sqlite {
namespace {

constexpr store::Amount kExportedAtOnce{1000, 4 * core::kMiB};

class Exporter {
 public:
  Exporter(Database& database, store::StoreSink& sink) : database_(database), sink_(sink) {}

  void jobs_of(const store::QueueRecord& queue) {
    for (auto run = runs_.from(queue.id, 0); run; run = runs_.from(queue.id, run->last + 1)) {
      while (run->count > 0) run->count -= first_jobs_of(*run, queue.name);
    }
  }

  void publish_ids() {
    each("SELECT id, until FROM publish_ids",
         [&](const Rows& row) { sink_.add_publish_id(row.bytes(0), row.time(1)); });
  }

  void history() {
    each(HistoryTopic::select(" FROM history_topics t"), [&](const Rows& row) {
      const HistoryTopic topic = HistoryTopic::from(row);
      sink_.add_topic({topic.name, topic.added, topic.dropped, topic.id, topic.last_seq,
                       topic.dropped_seq, topic.dropped_at});
    });
    each(
        "SELECT h.seq, t.name, h.ordinal, h.time, h.record FROM history h CROSS JOIN "
        "history_topics t ON t.id = h.topic WHERE h.ordinal > t.dropped ORDER BY h.seq",
        [&](const Rows& row) { message(row); });
    each("SELECT bucket, last_seq FROM history_erased",
         [&](const Rows& row) { sink_.add_erased(row.number(0), row.number(1)); });
    each("SELECT left_at, landed, has_lost FROM history_skips", [&](const Rows& row) {
      sink_.add_skip(row.number(0), row.number(1), row.number(2) != 0);
    });
  }

  void damaged() {
    each("SELECT origin, record FROM damaged ORDER BY id",
         [&](const Rows& row) { sink_.add_damaged(row.bytes(0), row.bytes(1)); });
  }

 private:
  void each(std::string sql, const auto& visit) {
    Statement select(database_, std::move(sql));
    for (Rows rows = select.query(); rows.next();) visit(rows);
  }

  // Returns how many it has dealt with.
  std::int64_t first_jobs_of(const Run& run, std::string_view queue_name) {
    Budget budget(kExportedAtOnce);
    std::vector<store::Job> jobs;
    if (messages_.read(run, budget, jobs) == 0) {
      sink_.add_damaged(
          "job " + std::to_string(run.first()) + " of queue " + core::quote(queue_name),
          messages_.first_record(run));
      return 1;
    }
    for (store::Job& job : jobs) {
      sink_.add_job({run.queue, std::move(job), run.key, static_cast<std::uint8_t>(run.priority),
                     run.due == Run::kNotDelayed ? std::nullopt : std::optional(run.due)});
    }
    return std::ssize(jobs);
  }

  void message(const Rows& row) {
    const std::string_view record = row.bytes(4);
    store::StoreSink::Message message{row.number(0), row.bytes(1), row.number(2), row.time(3)};
    message.content = unpack(record, static_cast<std::uint64_t>(message.seq));
    if (message.content && message.content->topic != message.topic) message.content.reset();
    if (!message.content && !record.empty()) {
      sink_.add_damaged("message " + std::to_string(message.seq) + " of the history", record);
    }
    sink_.add_message(message);
  }

  Database& database_;
  store::StoreSink& sink_;
  Quarantine quarantine_{database_, nullptr};
  Catalog catalog_{database_};
  Runs runs_{database_, catalog_};
  Messages messages_{database_, quarantine_};
};

}  // namespace

void export_tables(store::Store& store, Database& database, core::Time now,
                   store::StoreSink& sink) {
  // After this, each topic's row says what its rules have dropped.
  for (bool more = true; more; store.commit()) more = store.tidy(now);

  Exporter exporter(database, sink);
  const std::vector<store::QueueRecord> queues = store.jobs().queues();
  for (const store::QueueRecord& queue : queues) sink.add_queue(queue);
  for (const store::Definition& each : store.jobs().definitions()) sink.add_definition(each);
  for (const store::QueueRecord& queue : queues) exporter.jobs_of(queue);
  exporter.publish_ids();
  for (const store::KeepRule& rule : store.history().rules()) sink.add_rule(rule);
  exporter.history();
  sink.set_newest(static_cast<std::int64_t>(store.history().newest()));
  exporter.damaged();
}

}  // namespace holler::sqlite
