#include "broker/store/sqlite/jobs/job_messages.h"

#include <algorithm>
#include <utility>

#include "broker/store/record.h"

namespace holler::sqlite {
namespace {

using store::LastingId;

// The record of a job whose message is shared. It has the size so that counting bytes reads no
// message.
struct SharedReference {
  std::int64_t message = 0;
  std::int64_t payload_size = 0;

  void pack(std::string& record, LastingId job) const {
    record = store::kLayoutEscape;
    store::put_number(record, static_cast<std::uint64_t>(message));
    store::put_number(record, static_cast<std::uint64_t>(payload_size));
    store::seal(record, static_cast<std::uint64_t>(job));
  }

  // Empty if the record is a message, or is damaged.
  static std::optional<SharedReference> unpack(std::string_view record, LastingId job) {
    if (!record.starts_with(store::kLayoutEscape)) return std::nullopt;
    const auto body = store::unseal(record, static_cast<std::uint64_t>(job));
    if (!body || body->size() < store::kLayoutEscape.size()) return std::nullopt;
    store::FieldReader reader(body->substr(store::kLayoutEscape.size()));
    return SharedReference{static_cast<std::int64_t>(reader.number()),
                           static_cast<std::int64_t>(reader.number())};
  }
};

LastingId first_id_in_row(const Rows& rows) {
  return rows.number(0) - PackedRow{rows.bytes(1)}.count() + 1;
}

}  // namespace

JobMessages::Sharing JobMessages::find_shared(std::span<const store::NewJob> jobs) {
  Sharing sharing;
  for (std::size_t i = 1; i < jobs.size(); ++i) {
    const core::OwnedMessage* message = jobs[i].message;
    if (message == jobs[i - 1].message && message->size() >= store::kSharedPayloadBytes) {
      sharing.try_emplace(message, 0);
    }
  }
  return sharing;
}

void JobMessages::add(LastingId id, std::span<const store::NewJob> jobs, Sharing sharing) {
  const auto write_row = [&] {
    insert_.run(id - 1, row_.row().starts, row_.row().records);
    row_.clear();
  };
  row_.clear();
  for (const store::NewJob& job : jobs) {
    if (const auto shared = sharing.find(job.message); shared == sharing.end()) {
      store::pack(record_, *job.message, static_cast<std::uint64_t>(id));
    } else {
      std::int64_t& message = shared->second;
      if (message == 0) {
        message = id;
        shared_.add(message, *job.message);
      }
      shared_.add_reference(id, message);
      SharedReference{message, std::ssize(job.message->payload)}.pack(record_, id);
    }
    if (!row_.has_room(record_.size())) write_row();
    row_.add(record_);
    ++id;
  }
  if (!row_.empty()) write_row();
}

template <class Visit>
void JobMessages::each(LastingId id, Visit visit) {
  for (Rows rows = read_.query(id); rows.next();) {
    const LastingId first = first_id_in_row(rows);
    if (first > id) return;
    const PackedRow row{rows.bytes(1), rows.bytes(2)};
    for (; id - first < row.count(); ++id) {
      if (!visit(id, row.at(id - first))) return;
    }
  }
}

std::int64_t JobMessages::read(const JobRange& range, store::Budget& budget,
                               std::vector<store::Job>& jobs) {
  if (range.damage != 0 || budget.spent()) return 0;
  std::int64_t taken = 0;
  each(range.first_id(), [&](LastingId id, std::string_view record) {
    const auto reference = SharedReference::unpack(record, id);
    std::optional<core::OwnedMessage> message =
        reference ? shared_.read(reference->message)
                  : store::unpack(record, static_cast<std::uint64_t>(id));
    if (!message) return false;
    budget.spend(message->size());
    jobs.push_back(range.job(range.first() + taken, std::move(*message)));
    jobs.back().shares_message = reference.has_value();
    return ++taken < range.count && !budget.spent();
  });
  return taken;
}

std::int64_t JobMessages::measure(const JobRange& range, store::Budget& budget) {
  const bool any_shared = shared_.any_between(range.first_id(), range.last_id());
  Rows rows = sizes_.query(range.first_id());
  LastingId id = range.first_id();
  LastingId row_end = 0;
  std::int64_t average = 0;
  for (; id <= range.last_id() && !budget.spent(); ++id) {
    if (id > row_end) {
      const bool found = rows.next();
      row_end = found ? rows.number(0) : INT64_MAX;
      average = found ? rows.number(2) / (row_end - first_id_in_row(rows) + 1) : 0;
    }
    budget.spend(static_cast<std::size_t>(average + (any_shared ? shared_.size_for(id) : 0)));
  }
  return id - range.first_id();
}

std::int64_t JobMessages::payload_bytes(const JobRange& range) {
  std::int64_t bytes = 0;
  each(range.first_id(), [&](LastingId id, std::string_view record) {
    if (const auto reference = SharedReference::unpack(record, id)) {
      bytes += reference->payload_size;
    } else if (const auto message = store::unpack(record, static_cast<std::uint64_t>(id))) {
      bytes += std::ssize(message->payload);
    }
    return id < range.last_id();
  });
  return bytes;
}

std::int64_t JobMessages::record_bytes(const JobRange& range) {
  std::size_t bytes = 0;
  for (Rows rows = sizes_.query(range.first_id()); rows.next();) {
    const LastingId first = first_id_in_row(rows);
    if (first > range.last_id()) break;
    bytes += PackedRow{rows.bytes(1)}.size_of(std::max(first, range.first_id()) - first,
                                              std::min(rows.number(0), range.last_id()) - first,
                                              static_cast<std::size_t>(rows.number(2)));
    if (rows.number(0) >= range.last_id()) break;
  }
  return static_cast<std::int64_t>(bytes);
}

void JobMessages::erase(const JobRange& range) {
  const LastingId last = range.last_id();
  shared_.remove_references(range.first_id(), last);
  // The rows at the two ends may hold other jobs too.
  const std::optional<PartialRow> head = without(range, range.first_id());
  const std::optional<PartialRow> tail =
      head && head->last >= last ? std::nullopt : without(range, last);
  erase_.run(range.first_id(), std::max({last, head ? head->last : 0, tail ? tail->last : 0}));
  for (const auto* partial : {&head, &tail}) {
    if (!*partial) continue;
    const PackedRow rest = (*partial)->rest.row();
    if (!rest.records.empty()) insert_.run((*partial)->last, rest.starts, rest.records);
  }
}

std::optional<JobMessages::PartialRow> JobMessages::without(const JobRange& range, LastingId id) {
  {
    // Decide without reading the records, which may be one huge message.
    Rows rows = sizes_.query(id);
    if (!rows.next() || first_id_in_row(rows) > id) return std::nullopt;
    if (first_id_in_row(rows) >= range.first_id() && rows.number(0) <= range.last_id()) {
      return std::nullopt;
    }
  }
  Rows rows = read_.query(id);
  rows.next();
  const LastingId first = first_id_in_row(rows);
  return PartialRow{rows.number(0),
                    PackedRowWriter::without({rows.bytes(1), rows.bytes(2)},
                                             range.first_id() - first, range.last_id() - first)};
}

std::string JobMessages::raw_record(LastingId job) {
  if (auto shared = shared_.record_if_last(job)) return std::move(*shared);
  std::string found;
  each(job, [&](LastingId, std::string_view record) {
    found = record;
    return false;
  });
  return found;
}

}  // namespace holler::sqlite
