#include "broker/store/sqlite/jobs/shared_messages.h"

#include <vector>

#include "broker/store/record.h"

namespace holler::sqlite {

void SharedMessages::add(std::int64_t message, const core::OwnedMessage& content) {
  std::string record;
  store::pack(record, content, static_cast<std::uint64_t>(message));
  insert_.run(message, record);
}

void SharedMessages::remove_references(store::LastingId first, store::LastingId last) {
  std::vector<std::int64_t> messages;
  for (Rows rows = messages_between_.query(first, last); rows.next();) {
    messages.push_back(rows.number(0));
  }
  if (messages.empty()) return;
  unrefer_.run(first, last);
  for (const std::int64_t message : messages) erase_if_unused_.run(message);
}

std::optional<core::OwnedMessage> SharedMessages::read(std::int64_t message) {
  Rows rows = read_.query(message);
  if (!rows.next()) return std::nullopt;
  return store::unpack(rows.bytes(0), static_cast<std::uint64_t>(message));
}

std::optional<std::string> SharedMessages::record_if_last(store::LastingId job) {
  Rows rows = record_if_last_.query(job);
  if (!rows.next()) return std::nullopt;
  return std::string(rows.bytes(0));
}

}  // namespace holler::sqlite
