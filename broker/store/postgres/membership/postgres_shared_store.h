#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "broker/store/postgres/jobs/catalog_tables.h"
#include "broker/store/postgres/jobs/publish_ids.h"
#include "broker/store/postgres/membership/membership.h"
#include "broker/store/postgres/open.h"
#include "broker/store/postgres/store_context.h"
#include "broker/store/shared_store.h"

namespace holler::postgres {

// The SharedStore. It owns the Membership, installs each session that the membership thread opens,
// and reports the outcome of each transaction back to it. It runs on the store's thread.
class PostgresSharedStore final : public store::SharedStore {
 public:
  PostgresSharedStore(const Options& options, StoreContext& session, CatalogTables& catalog,
                      PublishIds& ids);

  void listen(std::function<void()> wake) override;
  Changes poll(core::Time now) override;
  void leave() override;

  void lock_exclusive() override { context_.connection.lock_exclusive(); }
  bool lock_catalog() override;
  std::int64_t catalog_version() const override { return context_.catalog_version; }
  std::optional<store::CatalogDiff> catalog_changes(std::int64_t since) override {
    return catalog_.changes_since(since);
  }
  bool all_applied(std::int64_t version) const override {
    return membership_.applied_by_all() >= version;
  }
  void expect_ids(std::vector<std::string> ids, store::NamespaceId namespace_id) override {
    ids_.expect(std::move(ids), namespace_id);
  }

  // Checks the store's epoch. It must be the transaction's last statement, when its table locks
  // keep the store from being emptied or dropped before the commit.
  void before_commit();
  void committed(std::int64_t newest_known_seq, bool wrote);
  void rolled_back();

 private:
  void adopt_session();
  void renew_connection();

  const std::string url_;
  StoreContext& context_;
  CatalogTables& catalog_;
  PublishIds& ids_;
  Membership membership_;
  std::function<void()> wake_;
  std::int64_t committed_version_ = 0;
  std::int64_t commit_number_ = 0;  // It counts failed commits too, as some of them are stored.
  bool is_catalog_locked_ = false;
  std::future<Connection> renewal_;
  std::int64_t renewed_broker_ = 0;
  std::chrono::steady_clock::time_point last_renewal_;
};

}  // namespace holler::postgres
