#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/database.h"

namespace holler::sqlite {

// Large messages that several jobs share. A message has the id of the first of those jobs, and is
// deleted with its last reference. Each reference is a row and there is no stored count, so neither
// a damaged count nor a job's damaged record can free a message early or keep it for ever.
class SharedMessages {
 public:
  explicit SharedMessages(Database& database) : database_(database) {}

  void add(std::int64_t message, const core::OwnedMessage& content);
  void add_reference(store::LastingId job, std::int64_t message) { refer_.run(job, message); }
  // For the jobs from `first` to `last`, most of which may share nothing.
  void remove_references(store::LastingId first, store::LastingId last);

  // Empty if it is damaged.
  std::optional<core::OwnedMessage> read(std::int64_t message);
  std::optional<std::int64_t> message_of(store::LastingId job) { return message_of_.number(job); }
  // The stored size of the job's message, or 0 if it shares none.
  std::int64_t size_for(store::LastingId job) { return size_for_.number(job).value_or(0); }
  bool any_between(store::LastingId first, store::LastingId last) {
    return messages_between_.number(first, last).has_value();
  }
  // Of the messages whose first reference is from one of these jobs.
  std::int64_t bytes_first_used_by(store::LastingId first, store::LastingId last) {
    return first_used_by_.number(first, last, INT64_MAX).value_or(0);
  }
  // Of those, the ones that no later job refers to.
  std::int64_t bytes_only_used_by(store::LastingId first, store::LastingId last) {
    return first_used_by_.number(first, last, last).value_or(0);
  }
  // The record as it is stored, damaged or not, if this job has the last reference to it.
  std::optional<std::string> record_if_last(store::LastingId job);

 private:
  Database& database_;

  Statement insert_{database_, "INSERT INTO shared_messages VALUES (?, ?)"};
  Statement read_{database_, "SELECT record FROM shared_messages WHERE id = ?"};
  Statement erase_if_unused_{database_,
                             "DELETE FROM shared_messages WHERE id = ?1 AND NOT EXISTS "
                             "(SELECT 1 FROM shared_references WHERE message = ?1)"};
  Statement refer_{database_, "INSERT INTO shared_references VALUES (?, ?)"};
  Statement unrefer_{database_, "DELETE FROM shared_references WHERE job BETWEEN ? AND ?"};
  Statement message_of_{database_, "SELECT message FROM shared_references WHERE job = ?"};
  Statement messages_between_{database_,
                              "SELECT message FROM shared_references WHERE job BETWEEN ? AND ?"};
  Statement size_for_{database_,
                      "SELECT length(record) FROM shared_references CROSS JOIN shared_messages "
                      "ON id = message WHERE job = ?"};
  Statement first_used_by_{database_,
                           "SELECT sum(length(record)) FROM shared_references r CROSS JOIN "
                           "shared_messages ON id = r.message WHERE r.job BETWEEN ?1 AND ?2 AND "
                           "r.job = (SELECT min(job) FROM shared_references WHERE message = "
                           "r.message) AND ?3 >= (SELECT max(job) FROM shared_references WHERE "
                           "message = r.message)"};
  Statement record_if_last_{database_,
                            "SELECT record FROM shared_references r CROSS JOIN shared_messages "
                            "ON id = r.message WHERE r.job = ?1 AND NOT EXISTS (SELECT 1 FROM "
                            "shared_references o WHERE o.message = r.message AND o.job <> ?1)"};
};

}  // namespace holler::sqlite
