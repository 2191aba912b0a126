// The work for a job must not grow while a snapshot, such as pg_dump's, keeps dead rows alive.

#include <array>
#include <random>

#include "broker/store/postgres/jobs/job_tables.h"
#include "broker/store/postgres/jobs/queue_usage.h"
#include "broker/store/postgres/membership/epoch.h"
#include "broker/store/postgres/membership/leases.h"
#include "broker/store/postgres/schema/schema.h"
#include "tests/store/postgres_fixture.h"
#include "tests/support/wait.h"

namespace holler::store {
namespace {

using postgres::Connection;

// The parts of a store that work on jobs, with a count of what their transactions read.
class MeteredBroker {
 public:
  explicit MeteredBroker(const std::string& url) : context_{.connection = Connection({url})} {
    postgres::prepare_schema(connection_, postgres::schema_steps());
    context_.epoch = postgres::enter_epoch(connection_, {}, {}).epoch;
    context_.session_id = postgres::Leases::begin(connection_, std::chrono::hours(1));
    connection_.commit();
  }

  // Runs `work` and commits. Returns how many pages and index entries that has read.
  std::int64_t transact(const std::function<void(postgres::JobTables&)>& work) {
    const std::int64_t before = reads();
    work(jobs_);
    ids_.flush();
    postgres::mark_commit(connection_, context_.epoch, {context_.session_id, ++commits_}, false);
    const std::int64_t after = reads();
    connection_.commit();
    ids_.end_transaction();
    counts_.clear_cache();
    return after - before;
  }

  std::int64_t tidy(Time now) {
    return transact([&](postgres::JobTables& jobs) {
      jobs.tidy(now);
      ids_.tidy(now);
      counts_.bytes_used();
      usage_.tidy();
    });
  }

  postgres::QueueUsage& usage() { return usage_; }

 private:
  std::int64_t reads() {
    if (relations_.empty()) {
      for (const postgres::Row row : connection_.query(
               "SELECT oid::bigint FROM pg_class WHERE relnamespace = 'holler'::regnamespace")) {
        relations_.add(row.number());
      }
    }
    constexpr std::string_view kSql = R"(
SELECT sum(pg_stat_get_xact_blocks_fetched(id) + pg_stat_get_xact_tuples_returned(id))::bigint
FROM unnest($1) id)";
    return connection_.query(kSql, relations_).number();
  }

  postgres::StoreContext context_;
  Connection& connection_ = context_.connection;
  postgres::CatalogTables catalog_{context_};
  postgres::QueueCounts counts_{connection_};
  postgres::PublishIds ids_{context_};
  postgres::JobTables jobs_{context_, catalog_, counts_, ids_};
  postgres::QueueUsage usage_{context_};
  postgres::Numbers relations_;
  std::int64_t commits_ = 0;
};

// Holds a snapshot, and the locks that keep tables from being truncated, as pg_dump does.
Connection hold_snapshot(const std::string& url) {
  Connection dump({.url = url, .idle_timeout = std::chrono::hours(1), .autocommit = true});
  dump.execute(R"(
BEGIN ISOLATION LEVEL REPEATABLE READ;
DO $$ BEGIN EXECUTE (
  SELECT 'LOCK ' || string_agg(tablename, ', ') || ' IN ACCESS SHARE MODE'
  FROM pg_tables WHERE schemaname = 'holler');
END $$)");
  return dump;
}

struct Workload {
  const char* name;
  std::size_t rounds;
  std::size_t batch;
  std::size_t queues = 1;
  bool has_backlog = false;  // All jobs are published first, by a broker that then stays idle.
  // Priorities, delays, retries, ids, large bodies, and a job that stays in the queue throughout.
  bool is_varied = false;
  std::size_t keys = 0;
};

// One broker publishes, and another consumes.
class PostgresSnapshot : public testing::TestWithParam<Workload> {
 protected:
  std::int64_t publish(QueueId queue) {
    std::vector<NewJob> batch(load.batch, {.queue = queue, .message = &small});
    for (NewJob& job : batch) {
      if (!keys.empty()) job.key = keys[random() % keys.size()];
      if (!load.is_varied) continue;
      job.priority = static_cast<std::uint8_t>(random() % 3);
      if (random() % 10 == 0) job.delay = Duration(random() % 4);
      if (random() % 50 == 0) job.message = &large;
    }
    published += batch.size();
    return publisher.transact([&](JobStore& jobs) {
      jobs.append(batch, now);
      for (std::size_t at = 0; load.is_varied && at < batch.size(); ++at) {
        jobs.remember(std::to_string(published - at), now + Duration(2));
      }
    });
  }

  std::int64_t consume(QueueId queue, std::size_t most) {
    std::vector<Settlement> settlements;
    const std::int64_t reads = consumer.transact([&](JobStore& jobs) {
      for (const Job& job : jobs.claim(queue, {most, kAll.bytes}, now).jobs) {
        Settlement& settlement = settlements.emplace_back(Settlement{queue, job.id});
        if (load.is_varied && random() % 20 == 0) {
          settlement.action = Settlement::Action::kRetry;
          settlement.delay = Duration(2);
        } else {
          ++finished;
        }
      }
    });
    return reads + consumer.transact([&](JobStore& jobs) { jobs.settle(settlements, now); });
  }

  // What brokers and dashboards do about once a second.
  std::int64_t look_around(QueueId queue) {
    const std::int64_t reads = consumer.transact([&](JobStore& jobs) {
      jobs.counts(queue, now);
      jobs.counts_of_all(now);
      jobs.oldest(queue);
      jobs.expire(queue, kStart - Duration(1), 0, "ttl", now);
      jobs.peek(queue, {1, 1}, now);
      jobs.list(queue, JobState::kReady, {}, {5, 1000}, now);
      jobs.list(queue, JobState::kDelayed, {}, {5, 1000}, now);
      if (load.is_varied) return;  // These two pass all dead rows after the oldest job.
      jobs.list(queue, JobState::kHeld, {}, {5, 1000}, now);
      jobs.list(queue, JobState::kBehindKey, {}, {5, 1000}, now);
    });
    return reads + publisher.tidy(now) + consumer.tidy(now);
  }

  std::vector<QueueId> prepare_queues() {
    for (std::size_t at = 0; at < load.keys; ++at) keys.push_back(std::to_string(at));
    std::vector<QueueId> queues;
    publisher.transact([&](JobStore& jobs) {
      for (std::size_t at = 0; at < load.queues; ++at) {
        queues.push_back(jobs.create_queue({.name = std::to_string(at)}));
        const NewJob stays{
            .queue = queues.back(), .message = &small, .delay = std::chrono::days(1)};
        if (load.is_varied) jobs.append({&stays, 1}, now);
      }
    });
    for (std::size_t round = 0; load.has_backlog && round < load.rounds; ++round) {
      publish(queues[round % queues.size()]);
    }
    return queues;
  }

  const Workload& load = GetParam();
  const std::string url = test::Postgres::shared().create_database();
  MeteredBroker publisher{url};
  MeteredBroker consumer{url};
  const OwnedMessage small{"topic", "payload"};
  const OwnedMessage large{"topic", std::string(2000, 'x')};
  Strings keys;
  std::minstd_rand random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must be repeatable.
  Time now = kStart;
  std::size_t published = 0;
  std::size_t finished = 0;
};

TEST_P(PostgresSnapshot, LateJobsReadNoMoreThanEarlyOnes) {
  const std::vector<QueueId> queues = prepare_queues();
  const Connection dump = hold_snapshot(url);
  constexpr std::size_t kParts = 4;
  std::array<std::int64_t, kParts> job_reads{};
  std::array<std::int64_t, kParts> periodic_reads{};
  for (std::size_t round = 0; round < load.rounds; ++round, now += Duration(1)) {
    const QueueId queue = queues[round % queues.size()];
    const std::size_t part = round * kParts / load.rounds;
    if (!load.has_backlog) job_reads.at(part) += publish(queue);
    job_reads.at(part) += consume(queue, load.has_backlog ? load.batch : 2 * load.batch);
    if (round % (load.rounds / 20) == 0) periodic_reads.at(part) += look_around(queue);
  }
  // The first part is not compared, as it is partly before the brokers notice the snapshot. Reads
  // that grew with the dead rows would be in the ratio of 7 to 3.
  EXPECT_LT(job_reads[3], job_reads[1] * 3 / 2);
  EXPECT_LT(periodic_reads[3], periodic_reads[1] * 3 / 2);

  for (int round = 0; round < 100 && finished < published; ++round, now += Duration(10)) {
    for (const QueueId queue : queues) consume(queue, kAll.count);
  }
  EXPECT_EQ(finished, published);
}

INSTANTIATE_TEST_SUITE_P(
    Postgres, PostgresSnapshot,
    testing::Values(Workload{.name = "SingleJobs", .rounds = 400, .batch = 1},
                    Workload{.name = "Batches", .rounds = 40, .batch = 200},
                    Workload{.name = "Backlog", .rounds = 40, .batch = 200, .has_backlog = true},
                    Workload{.name = "Queues", .rounds = 200, .batch = 50, .queues = 5},
                    Workload{.name = "Varied", .rounds = 80, .batch = 100, .is_varied = true},
                    Workload{.name = "Keys", .rounds = 160, .batch = 20, .keys = 60}),
    [](const auto& workload) { return workload.param.name; });

TEST(PostgresUsageUnderASnapshot, LateReportsReadNoMoreThanEarlyOnes) {
  const std::string url = test::Postgres::shared().create_database();
  MeteredBroker reporter{url};
  MeteredBroker reader{url};
  QueueId queue = 0;
  reader.transact([&](JobStore& jobs) { queue = jobs.create_queue({.name = "used"}); });
  const Connection dump = hold_snapshot(url);
  std::array<std::int64_t, 4> reads{};
  for (std::int64_t& part : reads) {
    for (std::size_t round = 0; round < 16; ++round) {
      // Each report is a change, so none can be skipped.
      std::vector<SharedStore::OwnUsage> reports;
      for (std::size_t count = 1; count <= 50; ++count) reports.push_back({queue, count});
      part += reporter.transact([&](JobStore& /*jobs*/) { reporter.usage().report(reports); });
    }
  }
  EXPECT_LT(reads[3], reads[1] * 3 / 2);

  // There are 3,200 dead versions by now.
  const auto look = [&](JobStore& /*jobs*/) {
    EXPECT_EQ(reader.usage().usage(queue).consumers, 50);
    EXPECT_EQ(reader.usage().other_consumers().at(queue), 50);
    reader.usage().tidy();
  };
  reader.transact(look);
  EXPECT_LT(reader.transact(look), 100);
}

class PostgresBounds : public PostgresFixture {
 protected:
  // Passes enough jobs through the queue that their broker narrows its bounds.
  void pass_jobs(Store& broker) {
    const OwnedMessage content{"topic", "passes"};
    for (int round = 0; round < 4; ++round) {
      broker.jobs().append(std::vector(200, NewJob{queue, &content}), now);
      broker.commit();
      std::vector<Settlement> done;
      for (const Job& job : broker.jobs().claim(queue, kAll, now).jobs) {
        done.push_back({queue, job.id});
      }
      broker.commit();
      broker.jobs().settle(done, now);
      broker.tidy(now);
      broker.commit();
    }
  }

  const Connection dump = hold_snapshot(database_for(scratch.path()));
  const std::unique_ptr<Store> other = open_broker();
};

TEST_F(PostgresBounds, AJobThatIsCommittedAfterLaterOnesHaveGoneIsFound) {
  pass_jobs(*other);
  add("late");
  counts();  // Waits for the statement.
  pass_jobs(*other);
  store->commit();
  EXPECT_EQ(other->jobs().oldest(queue), now);
  EXPECT_THAT(payloads(other->jobs().claim(queue, kAll, now).jobs), testing::ElementsAre("late"));
}

TEST_F(PostgresBounds, AQueueBecomesIdleAlthoughTheRowOfItsEndedSessionStays) {
  other->sharing()->report_usage(std::vector<SharedStore::OwnUsage>{{queue, 1}});
  other->commit();
  // The store notices a snapshot that is over 10 transactions old at two looks.
  tidy();
  for (int round = 0; round < 20; ++round) sql.query("SELECT pg_current_xact_id()");
  tidy();
  other->sharing()->leave();
  EXPECT_TRUE(test::wait_until([this] {
    tidy();
    return store->sharing()->usage(queue).idle > Duration::zero();
  }));
  EXPECT_EQ(rows_in("queue_usage WHERE session <> 0"), 1);
}

TEST_F(PostgresBounds, AJobWhoseClaimIsRolledBackIsFound) {
  add("skipped");
  store->commit();
  ASSERT_THAT(claim(), testing::SizeIs(1));
  pass_jobs(*other);
  store->rollback();
  EXPECT_THAT(payloads(other->jobs().claim(queue, kAll, now).jobs),
              testing::ElementsAre("skipped"));
}

TEST_F(PostgresBounds, ScatteredJobsComeBackInOrderFromABrokerThatHasGone) {
  Strings expected;
  for (int at = 0; at < 120; ++at) {
    add(expected.emplace_back(std::to_string(at)),
        {.priority = static_cast<std::uint8_t>(at < 60)});
    counts();
    sql.query("SELECT setval('places', nextval('places') + $1)", 100 + at);
  }
  claim();
  store->commit();
  pass_jobs(*other);
  store.reset();
  other->tidy(now);
  Strings handed_out;
  for (int round = 0; round < 120; ++round) {
    handed_out.push_back(payloads(other->jobs().claim(queue, {1, 1}, now).jobs).at(0));
  }
  EXPECT_EQ(handed_out, expected);
}

}  // namespace
}  // namespace holler::store
