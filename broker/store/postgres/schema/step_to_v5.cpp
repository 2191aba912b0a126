#include "broker/store/postgres/schema/steps.h"

// The step to version 5. While any snapshot is held, PostgreSQL keeps every row version that has
// died since, and a scan reads those that lie in its way. So each scan here starts past them.
// docs/postgresql-internals.md explains how, under "Old snapshots".
namespace holler::postgres {
namespace {

constexpr std::string_view kV5SnapshotFunctions = R"(
-- Looks for a snapshot that was already held at this connection's previous call, and remembers its
-- xmin. It must be over 10 transactions old, or 1,000 at the first call. Autovacuum has no user,
-- and a standby's feedback has no database.
CREATE FUNCTION look_for_old_snapshot() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  previous xid := nullif(current_setting('holler.last_look', true), '');
  oldest xid := (
    SELECT held FROM (
      SELECT backend_xmin FROM pg_stat_get_activity(NULL) WHERE usesysid IS NOT NULL AND
        (datid IS NULL OR datid = (SELECT oid FROM pg_database WHERE datname = current_database()))
      UNION ALL SELECT xmin FROM pg_get_replication_slots()) snapshots (held)
    WHERE age(held) > greatest(coalesce(age(previous), 1000), 10) ORDER BY age(held) DESC LIMIT 1);
BEGIN
  PERFORM set_config('holler.old_snapshot', coalesce(oldest::text, ''), false),
    set_config('holler.last_look', pg_snapshot_xmax(pg_current_snapshot())::xid::text, false);
END $$;

-- NULL if there was none at the last look. Only speed may depend on it.
CREATE FUNCTION old_snapshot() RETURNS xid LANGUAGE sql STABLE
  AS $$ SELECT nullif(current_setting('holler.old_snapshot', true), '')::xid $$;

-- Whether the row versions that the transaction `written_by` replaced are free to be vacuumed. An
-- id from before a wraparound or a restore can have a negative age.
CREATE FUNCTION predates_snapshots(written_by xid) RETURNS boolean LANGUAGE sql STABLE
  AS 'SELECT old_snapshot() IS NULL OR abs(age(written_by)::bigint) > age(old_snapshot())';

-- Under an old snapshot, tidying goes on where this connection left off. A row that another broker
-- commits before that position is left to that broker, or until the snapshot ends.
CREATE FUNCTION tidy_position(table_name text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT coalesce(nullif(current_setting('holler.tidied_' || table_name, true), '')::bigint, 0) *
    (old_snapshot() IS NOT NULL)::integer $$;
CREATE FUNCTION set_tidy_position(table_name text, reached bigint) RETURNS text LANGUAGE sql
  AS $$ SELECT set_config('holler.tidied_' || table_name, reached::text, false) $$;
)";

// A row that is updated all the time has a `generation` at the end of its primary key, which rises
// every few dozen updates. Reading the key backwards then finds the live version among the first.
constexpr std::string_view kV5Membership = R"(
ALTER TABLE brokers DROP CONSTRAINT brokers_schema_version_check, ADD CHECK (schema_version = 5),
  ADD generation bigint NOT NULL DEFAULT 0,
  DROP CONSTRAINT brokers_pkey, ADD PRIMARY KEY (id, generation);
ALTER TABLE last_commits ADD generation bigint NOT NULL DEFAULT 0,
  DROP CONSTRAINT last_commits_pkey, ADD PRIMARY KEY (writer, generation);

CREATE FUNCTION all_brokers() RETURNS SETOF brokers LANGUAGE sql STABLE AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM brokers ORDER BY id DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM brokers WHERE id < found.id ORDER BY id DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;

-- No row if the session has ended. To change its row, compare with >=, because the generation may
-- rise while the statement waits for that row.
CREATE FUNCTION broker_generation(broker bigint) RETURNS SETOF bigint LANGUAGE sql STABLE
  AS 'SELECT generation FROM brokers WHERE id = broker ORDER BY generation DESC LIMIT 1';

-- Skipping from row to row is slower than one scan, unless there are many dead versions.
CREATE FUNCTION all_last_commits() RETURNS SETOF last_commits LANGUAGE sql STABLE AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM last_commits ORDER BY writer DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM last_commits WHERE writer < found.writer
      ORDER BY writer DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found WHERE old_snapshot() IS NOT NULL
  UNION ALL (SELECT * FROM last_commits WHERE old_snapshot() IS NULL ORDER BY writer) $$;

-- A generation lasts 32 commits. It is compared with >= for the same reason as in `brokers`.
CREATE OR REPLACE FUNCTION mark_commit(own_writer bigint, own_number bigint, must_wait boolean)
RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  IF NOT must_wait AND pg_current_xact_id_if_assigned() IS NULL THEN RETURN; END IF;
  UPDATE last_commits
  SET number = own_number, written = clock_timestamp(),
      generation = greatest(generation, own_number / 32)
  WHERE writer = own_writer AND generation >= (
    SELECT generation FROM last_commits WHERE writer = own_writer ORDER BY generation DESC LIMIT 1);
  IF NOT FOUND THEN INSERT INTO last_commits VALUES (own_writer, own_number, clock_timestamp()); END IF;
END $$;
)";

// `place + 0` is an order that the primary key cannot give, so the planner must use these, although
// a query fixes all their other columns. Each is a script of its own, for the progress report.
constexpr std::string_view kV5ReadyIndex = R"(
DROP INDEX jobs_ready;
CREATE INDEX jobs_ready ON jobs (queue, priority, (place + 0))
  WHERE holder = 0 AND due = 0 AND NOT behind)";
constexpr std::string_view kV5HeldIndex = R"(
DROP INDEX jobs_held;
CREATE INDEX jobs_held ON jobs (holder, queue, (place + 0)) WHERE holder > 0)";
constexpr std::string_view kV5KeyedIndex = R"(
DROP INDEX jobs_keyed;
CREATE INDEX jobs_keyed ON jobs (key, queue, (place + 0)) WHERE key IS NOT NULL)";

constexpr std::string_view kV5CountsColumns = R"(
ALTER TABLE queue_counts ALTER writer TYPE bigint,
  ADD generation bigint NOT NULL DEFAULT 0,
  ADD changes bigint NOT NULL DEFAULT 0,  -- In this generation: 8 an update, and 1 a job.
  ADD written_by xid NOT NULL DEFAULT '0',  -- The transaction that last changed the counts.
  -- The bounds. Each job is within those of at least one row of its queue.
  ADD first_place bigint,
  ADD first_due bigint,
  ADD ready nummultirange NOT NULL DEFAULT '{}',    -- See ready_range().
  ADD holders nummultirange NOT NULL DEFAULT '{}',  -- A range of one id for each session.
  DROP CONSTRAINT queue_counts_pkey, ADD PRIMARY KEY (queue, writer, generation);

-- A connection that has no session writes under its negated pid.
CREATE FUNCTION counts_writer() RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT coalesce(nullif(current_setting('holler.session', true), '')::bigint, -pg_backend_pid()) $$;

CREATE FUNCTION own_generation(q bigint) RETURNS SETOF bigint LANGUAGE sql STABLE AS $$
  SELECT generation FROM queue_counts WHERE queue = q AND writer = counts_writer()
  ORDER BY generation DESC LIMIT 1 $$;

CREATE FUNCTION counts_of(q bigint) RETURNS SETOF queue_counts LANGUAGE sql STABLE AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_counts WHERE queue = q ORDER BY writer DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_counts WHERE queue = q AND writer < found.writer
      ORDER BY writer DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;

CREATE FUNCTION all_counts() RETURNS SETOF queue_counts LANGUAGE sql STABLE AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_counts ORDER BY queue DESC, writer DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_counts WHERE (queue, writer) < (found.queue, found.writer)
      ORDER BY queue DESC, writer DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found WHERE old_snapshot() IS NOT NULL
  UNION ALL (SELECT * FROM queue_counts WHERE old_snapshot() IS NULL ORDER BY queue) $$;
)";

constexpr std::string_view kV5Bounds = R"(
-- The places of one priority from `low` up to `high`, as numbers that rise in the order of
-- claiming. Ranges of different priorities are over 1e17 apart.
CREATE FUNCTION ready_range(priority integer, low bigint, high bigint) RETURNS numrange
LANGUAGE sql IMMUTABLE
  AS 'SELECT numrange((255 - priority) * 1e19 + low, (255 - priority) * 1e19 + high)';
CREATE FUNCTION places_in(ranges nummultirange)
RETURNS TABLE (priority integer, low bigint, high bigint) LANGUAGE sql IMMUTABLE AS $$
  SELECT 255 - div(lower(r), 1e19)::integer, (lower(r) % 1e19)::bigint, (upper(r) % 1e19)::bigint
  FROM unnest(ranges) r $$;

-- Where the queue's ready jobs are, in the order of claiming.
CREATE FUNCTION ready_places(q bigint)
RETURNS TABLE (priority integer, low bigint, high bigint) LANGUAGE sql STABLE AS $$
  SELECT p.* FROM (SELECT range_agg(r) FROM counts_of(q), unnest(ready) r) united (ranges),
    places_in(ranges) p $$;

-- Closes all but the 40 largest gaps, so that a row stays small.
CREATE FUNCTION coarsen(ranges nummultirange) RETURNS nummultirange LANGUAGE plpgsql AS $$ BEGIN
  RETURN ranges + coalesce((
    SELECT range_agg(gap) FROM (
      SELECT gap FROM unnest(multirange(range_merge(ranges)) - ranges) gap
      WHERE upper(gap) - lower(gap) < 1e17 ORDER BY upper(gap) - lower(gap) DESC OFFSET 40) small),
    '{}');
END $$;

CREATE FUNCTION first_held(q bigint, broker bigint, start bigint) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
  SELECT place FROM jobs WHERE holder > 0 AND holder = broker AND queue = q AND place + 0 >= start
  ORDER BY place + 0 LIMIT 1 $$;

-- Moves the bounds of the queue's other rows to this one, as their writers may be idle. That needs
-- the exclusive lock, so only a session does it, and it never waits. Without an old snapshot, only
-- a row with more than four ranges slows scans down enough to be worth it.
CREATE FUNCTION take_over_bounds(INOUT own queue_counts) LANGUAGE plpgsql AS $$
DECLARE other queue_counts;
BEGIN
  FOR other IN SELECT * FROM counts_of(own.queue) WHERE own.writer > 0 AND writer <> own.writer
    AND (coalesce(first_place, first_due) IS NOT NULL OR NOT isempty(ready))
    AND (old_snapshot() IS NOT NULL OR (SELECT count(*) FROM unnest(ready)) > 4)
  LOOP
    EXIT WHEN NOT pg_try_advisory_xact_lock(1215261810, 1);
    SELECT * INTO other FROM queue_counts
    WHERE (queue, writer, generation) = (other.queue, other.writer, other.generation)
    FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    UPDATE queue_counts SET first_place = NULL, first_due = NULL, ready = '{}', holders = '{}'
    WHERE (queue, writer, generation) = (other.queue, other.writer, other.generation);
    own.first_place := least(own.first_place, other.first_place);
    own.first_due := least(own.first_due, other.first_due);
    own.ready := own.ready + other.ready;
    own.holders := own.holders + other.holders;
  END LOOP;
END $$;

-- Begins a new generation of a row that the caller has locked, with each bound moved up to its
-- first job. The jobs that the row answers for are all visible, as they were committed with it.
CREATE FUNCTION narrow_bounds(own queue_counts) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  own := take_over_bounds(own);
  UPDATE queue_counts SET generation = generation + 1, changes = 0,
    first_place = (SELECT place FROM jobs WHERE queue = own.queue AND place >= own.first_place
                   ORDER BY place LIMIT 1),
    first_due = (SELECT due FROM jobs WHERE queue = own.queue AND due > 0 AND due >= own.first_due
                 ORDER BY due LIMIT 1),
    ready = coarsen((
      SELECT coalesce(range_agg(ready_range(r.priority, place, high)), '{}')
      FROM places_in(own.ready) r, LATERAL (
        SELECT place FROM jobs WHERE queue = own.queue AND holder = 0 AND due = 0 AND NOT behind
          AND priority = r.priority AND place + 0 >= low AND place + 0 < high
        ORDER BY place + 0 LIMIT 1) first)),
    holders = (
      SELECT coalesce(range_agg(h), '{}') FROM unnest(own.holders) h
      WHERE CASE WHEN EXISTS (SELECT FROM broker_generation(lower(h)::bigint)) THEN true
        ELSE EXISTS (SELECT FROM first_held(own.queue, lower(h)::bigint, own.first_place)) END)
  WHERE (queue, writer, generation) = (own.queue, own.writer, own.generation);
END $$;
)";

constexpr std::string_view kV5Counting = R"(
-- Adds counts and bounds to this session's row for a queue.
CREATE FUNCTION add_counts(
  q bigint, more_jobs bigint, more_delayed bigint, more_held bigint, more_size bigint,
  more_weight bigint, low_place bigint = NULL, low_due bigint = NULL,
  more_ready nummultirange = NULL, more_holders nummultirange = NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE own queue_counts;
BEGIN
  LOOP
    -- A generation ends after 64 updates, or sooner if they add or remove many jobs.
    UPDATE queue_counts SET changes = changes + 8 + abs(more_jobs),
      written_by = pg_current_xact_id()::xid, jobs = jobs + more_jobs,
      delayed = delayed + more_delayed, held = held + more_held, size = size + more_size,
      weight = weight + more_weight, first_place = least(first_place, low_place),
      first_due = least(first_due, low_due), ready = coalesce(ready + more_ready, ready),
      holders = coalesce(holders + more_holders, holders)
    WHERE queue = q AND writer = counts_writer() AND generation = (SELECT * FROM own_generation(q))
      AND changes < 512;
    EXIT WHEN FOUND;
    SELECT * INTO own FROM queue_counts
    WHERE queue = q AND writer = counts_writer() AND generation = (SELECT * FROM own_generation(q))
    FOR UPDATE;
    IF FOUND THEN
      -- Before adding, so that the next claim finds the new ranges as they are, however many.
      PERFORM narrow_bounds(own);
    ELSE
      INSERT INTO queue_counts VALUES (q, counts_writer(), 0, 0, 0, 0, 0);
    END IF;
  END LOOP;
END $$;

-- A new job's range has no end, so it takes in later ones. A job that becomes ready in its old
-- place gets a range of 32 places, as dead entries may lie on both sides of it.
CREATE OR REPLACE FUNCTION count_jobs() RETURNS trigger
LANGUAGE plpgsql SET search_path = holler AS $$
BEGIN
  IF TG_ARGV[0] = '-1' THEN
    PERFORM add_counts(queue, -count(*), -count(*) FILTER (WHERE due > 0),
      -count(*) FILTER (WHERE holder > 0), -sum(CASE WHEN shared THEN 0 ELSE size END), -sum(weight))
    FROM changed GROUP BY queue;
    RETURN NULL;
  END IF;
  PERFORM add_counts(queue, sum(jobs)::bigint, sum(delayed)::bigint, sum(held)::bigint,
    sum(size)::bigint, sum(weight)::bigint, min(place), min(due),
    range_agg(CASE WHEN block IS NULL THEN ready_range(priority, place, 9223372036854775807)
              ELSE ready_range(priority, block, block + 32) END) FILTER (WHERE is_ready),
    range_agg(numrange(holder, holder, '[]')) FILTER (WHERE holder > 0))
  FROM (
    SELECT queue, holder, priority, holder = 0 AND due = 0 AND NOT behind AS is_ready,
      CASE TG_OP WHEN 'UPDATE' THEN place / 32 * 32 END AS block, count(*) AS jobs,
      count(*) FILTER (WHERE due > 0) AS delayed, count(*) FILTER (WHERE holder > 0) AS held,
      sum(CASE WHEN shared THEN 0 ELSE size END) AS size, sum(weight) AS weight,
      min(place) AS place, min(nullif(due, 0)) AS due
    FROM changed GROUP BY 1, 2, 3, 4, 5) alike
  GROUP BY queue;
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION count_bytes() RETURNS trigger
LANGUAGE plpgsql SET search_path = holler AS $$ BEGIN
  PERFORM add_counts(counts_id(TG_TABLE_NAME), 0, 0, 0,
                     CASE TG_OP WHEN 'INSERT' THEN sum(size) ELSE -sum(size) END::bigint, 0)
  FROM changed HAVING count(*) > 0;
  RETURN NULL;
END $$;
)";

// The bounds of the jobs that are there already.
constexpr std::string_view kV5FirstBounds = R"(
SELECT add_counts(queue, 0, 0, 0, 0, 0, min(place), min(due),
  range_agg(ready_range(priority, place, 9223372036854775807)),
  range_agg(numrange(holder, holder, '[]')) FILTER (WHERE holder > 0))
FROM (SELECT queue, holder, priority, min(place) AS place, min(nullif(due, 0)) AS due
      FROM jobs GROUP BY 1, 2, 3) alike
GROUP BY queue)";

constexpr std::string_view kV5Keys = R"(
-- No job of the key is before this place, or ever will be. Any row may be deleted.
CREATE TABLE key_starts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key bytea NOT NULL, queue bigint NOT NULL,
  place bigint NOT NULL) WITH (vacuum_truncate = false);
CREATE INDEX key_starts_by_key ON key_starts (key, queue, place);

DROP FUNCTION first_of_key;
CREATE FUNCTION first_of_key(q bigint, k bytea) RETURNS TABLE (id tid, place bigint)
LANGUAGE sql STABLE AS $$
  SELECT ctid, place FROM jobs WHERE key = k AND queue = q AND place + 0 >= coalesce(
    (SELECT place FROM key_starts WHERE key = k AND queue = q ORDER BY place DESC LIMIT 1), 0)
  ORDER BY place + 0 LIMIT 1 $$;

-- Lets the first job of each of these keys go. The caller has the exclusive lock, so no other
-- transaction is adding a job with a key.
CREATE OR REPLACE FUNCTION promote(q bigint, keys bytea[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  WITH firsts AS MATERIALIZED (
    SELECT k, id, place FROM unnest(keys) k LEFT JOIN first_of_key(q, k) ON true),
  noted AS (
    INSERT INTO key_starts (key, queue, place)
    SELECT k, q, coalesce(place, (SELECT nextval('places'))) FROM firsts
    WHERE old_snapshot() IS NOT NULL)
  UPDATE jobs SET behind = false
  WHERE behind AND ctid = ANY (ARRAY(SELECT id FROM firsts WHERE id IS NOT NULL));
END $$;

-- Returns whether it deleted any.
CREATE FUNCTION clear_key_starts(most bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  start bigint := coalesce(
    (SELECT id FROM key_starts WHERE id >= tidy_position('key_starts') ORDER BY id LIMIT 1),
    (SELECT last_value FROM key_starts_id_seq));
BEGIN
  PERFORM set_tidy_position('key_starts', start);
  IF NOT EXISTS (SELECT FROM key_starts WHERE id = start AND predates_snapshots(xmin)) THEN
    RETURN false;
  END IF;
  DELETE FROM key_starts WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM key_starts WHERE id >= start AND id < start + most AND predates_snapshots(xmin)
    ORDER BY id FOR UPDATE SKIP LOCKED));
  RETURN FOUND;
END $$;
)";

// These do what they did in version 4, but their scans start at the bounds.
constexpr std::string_view kV5JobFunctions = R"(
CREATE OR REPLACE FUNCTION first_due(q bigint) RETURNS SETOF bigint LANGUAGE sql STABLE AS $$
  SELECT due FROM jobs
  WHERE queue = q AND due > 0 AND due >= (SELECT min(first_due) FROM counts_of(q))
  ORDER BY due LIMIT 1 $$;

CREATE OR REPLACE FUNCTION end_delays(q bigint, now bigint, most bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  start bigint := (SELECT min(first_due) FROM counts_of(q));
  ended bigint := 0;
BEGIN
  IF start <= now THEN
    start := (SELECT due FROM jobs WHERE queue = q AND due > 0 AND due >= start ORDER BY due LIMIT 1);
  END IF;
  IF start <= now THEN
    PERFORM lock_exclusive();
    UPDATE jobs SET due = 0 WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM jobs WHERE queue = q AND due > 0 AND due BETWEEN start AND now
      ORDER BY due LIMIT most));
    GET DIAGNOSTICS ended = ROW_COUNT;
  END IF;
  RETURN ended;
END $$;

CREATE OR REPLACE FUNCTION lock_oldest(q bigint, before_place bigint, most bigint,
  most_bytes bigint, with_held boolean) RETURNS tid[] LANGUAGE plpgsql AS $$ BEGIN
  PERFORM lock_exclusive();
  RETURN ARRAY(
    WITH found AS MATERIALIZED (
      SELECT ctid AS id, size FROM jobs
      WHERE queue = q AND place >= (SELECT min(first_place) FROM counts_of(q))
        AND place < before_place AND (holder = 0 OR with_held)
      ORDER BY place LIMIT most FOR UPDATE SKIP LOCKED)
    SELECT id FROM (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before
                    FROM found) summed
    WHERE before < most_bytes);
END $$;

CREATE FUNCTION oldest_unheld(q bigint) RETURNS SETOF bigint LANGUAGE sql STABLE AS $$
  SELECT joined FROM jobs
  WHERE queue = q AND place >= (SELECT min(first_place) FROM counts_of(q)) AND holder = 0
  ORDER BY place LIMIT 1 $$;

CREATE OR REPLACE FUNCTION expire(q bigint, cutoff bigint, target bigint, why bytea, now bigint,
  most bigint, most_bytes bigint, OUT moved bigint, OUT oldest bigint) LANGUAGE plpgsql AS $$
DECLARE ids tid[];
BEGIN
  moved := 0;
  oldest := (SELECT * FROM oldest_unheld(q));
  IF oldest <= cutoff THEN
    ids := lock_oldest(q, nextval('places'), most, most_bytes, false);
    ids := ARRAY(SELECT ctid FROM jobs WHERE ctid = ANY (ids) AND joined <= cutoff);
    moved := remove_jobs(q, ids, target, why, '', now);
    oldest := (SELECT * FROM oldest_unheld(q));
    -- Another broker is claiming it, so look again in 50 ms.
    IF moved = 0 AND oldest <= cutoff THEN oldest := cutoff + 50; END IF;
  END IF;
END $$;

CREATE OR REPLACE FUNCTION release_pending(most bigint, most_bytes bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  start bigint := coalesce(
    (SELECT id FROM pending_releases WHERE id >= tidy_position('pending_releases')
     ORDER BY id LIMIT 1),
    (SELECT last_value FROM pending_releases_id_seq));
  released bigint[];
BEGIN
  PERFORM set_tidy_position('pending_releases', start);
  WITH found AS MATERIALIZED (
    SELECT id, coalesce((SELECT size FROM shared_bodies WHERE body = p.body), 0) AS size
    FROM pending_releases p WHERE id >= start ORDER BY id LIMIT most FOR UPDATE SKIP LOCKED),
  gone AS (DELETE FROM pending_releases WHERE id = ANY (ARRAY(
    SELECT id FROM (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before
                    FROM found) summed
    WHERE before < most_bytes)) RETURNING body)
  SELECT array_agg(body) INTO released FROM gone;
  IF released IS NULL THEN RETURN false; END IF;
  RETURN release_bodies(released) > 0;
END $$;
)";

// Each is given all rows of queue_counts, so that one step of tidying reads that table once.
constexpr std::string_view kV5TidyingFunctions = R"(
DROP FUNCTION clear_dropped_queues, end_all_delays, end_holds, holders, merge_counts;

-- Deletes some jobs of dropped queues, and returns whether it deleted any.
CREATE FUNCTION clear_dropped_queues(counts queue_counts[], most bigint, most_bytes bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  dropped bigint;
  ids tid[];
  deleted bigint := 0;
BEGIN
  FOR dropped IN SELECT queue FROM unnest(counts) GROUP BY queue
    HAVING sum(jobs) > 0 AND (SELECT id FROM queues WHERE id = queue) IS NULL LIMIT 100
  LOOP
    ids := lock_oldest(dropped, 9223372036854775807, most - deleted, most_bytes, true);
    most_bytes := most_bytes - (SELECT coalesce(sum(size), 0) FROM jobs WHERE ctid = ANY (ids));
    deleted := deleted + remove_jobs(dropped, ids, 0, '', '', 0);
    EXIT WHEN deleted >= most OR most_bytes <= 0;
  END LOOP;
  RETURN deleted > 0;
END $$;

-- In every queue. Returns whether there may be more to end.
CREATE FUNCTION end_all_delays(counts queue_counts[], now bigint, most bigint) RETURNS boolean
LANGUAGE sql AS $$
  SELECT max(end_delays(queue, now, most)) = most FROM (
    SELECT queue FROM unnest(counts) GROUP BY queue
    HAVING sum(delayed) > 0 AND min(first_due) <= now) with_delays $$;

-- Releases jobs that are held by sessions that have ended, and returns whether there were any.
CREATE FUNCTION end_holds(counts queue_counts[], most bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  q bigint;
  broker bigint;
  start bigint;
  freed bigint;
  total bigint := 0;
BEGIN
  FOR q, broker, start IN
    SELECT queue, lower(h), min(first_place) FROM unnest(counts), unnest(holders) h
    WHERE lower(h)::bigint NOT IN (SELECT id FROM all_brokers())
      AND (queue IN (SELECT queue FROM unnest(counts) GROUP BY queue HAVING sum(held) > 0)) IS TRUE
    GROUP BY 1, 2
  LOOP
    start := (SELECT * FROM first_held(q, broker, start));
    CONTINUE WHEN start IS NULL;
    PERFORM lock_exclusive();
    UPDATE jobs SET holder = 0 WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM jobs WHERE holder > 0 AND holder = broker AND queue = q AND place + 0 >= start
      ORDER BY place + 0 LIMIT most - total FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS freed = ROW_COUNT;
    total := total + freed;
    -- Each queue takes a statement, which costs about as much as 20 jobs.
    most := most - 20 * sign(freed);
    EXIT WHEN total >= most;
  END LOOP;
  RETURN total > 0;
END $$;

-- Locks those of these rows that nobody else has locked.
CREATE FUNCTION lock_counts(wanted queue_counts[]) RETURNS tid[] LANGUAGE plpgsql AS $$ BEGIN
  PERFORM lock_exclusive();
  RETURN ARRAY(SELECT locked.ctid FROM unnest(wanted) w, LATERAL (
    SELECT ctid FROM queue_counts WHERE (queue, writer, generation) = (w.queue, w.writer, w.generation)
    FOR UPDATE SKIP LOCKED) locked);
END $$;

-- The next two do not delete a row that has changed under an old snapshot: scans would then have
-- to read its dead versions. They return whether there may be more to do.

-- Deletes the rows of empty queues: of dropped ones, and of others once there are many.
CREATE FUNCTION clear_counts(counts queue_counts[], most bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  empty_queues bigint[] := ARRAY(
    SELECT queue FROM unnest(counts) WHERE queue > 0 GROUP BY queue
    HAVING sum(jobs) = 0 AND bool_and(predates_snapshots(written_by)) LIMIT most);
  locked tid[];
BEGIN
  IF cardinality(empty_queues) <= 100 THEN
    empty_queues := ARRAY(
      SELECT q FROM unnest(empty_queues) q WHERE (SELECT id FROM queues WHERE id = q) IS NULL);
  END IF;
  IF cardinality(empty_queues) = 0 THEN RETURN false; END IF;
  locked := lock_counts(ARRAY(SELECT c FROM unnest(empty_queues) q, counts_of(q) c));
  -- The queue must still be empty, and the rows that stay must add up to that without these.
  DELETE FROM queue_counts WHERE ctid = ANY (ARRAY(
    SELECT unnest(array_agg(ctid)) FROM queue_counts c WHERE ctid = ANY (locked) GROUP BY queue
    HAVING (sum(jobs), sum(delayed), sum(held), sum(size), sum(weight)) = (0, 0, 0, 0, 0)
      AND (SELECT sum(jobs) FROM counts_of(c.queue)) = 0));
  RETURN FOUND AND cardinality(empty_queues) >= most;
END $$;

-- Adds the rows of sessions that have ended to those of this one.
CREATE FUNCTION merge_counts(counts queue_counts[], most bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  ended queue_counts[] := ARRAY(
    SELECT c FROM unnest(counts) c WHERE writer <> counts_writer()
      AND writer NOT IN (SELECT id FROM all_brokers()) AND predates_snapshots(written_by)
    LIMIT most);
  locked tid[];
  gone queue_counts[];
BEGIN
  IF cardinality(ended) = 0 THEN RETURN false; END IF;
  locked := lock_counts(ended);
  WITH deleted AS (DELETE FROM queue_counts c WHERE ctid = ANY (locked) RETURNING c)
  SELECT ARRAY(SELECT c FROM deleted) INTO gone;
  PERFORM add_counts(queue, jobs, delayed, held, size, weight, first_place, first_due, ready, holders)
  FROM unnest(gone);
  -- Their changes count too, or the bounds of a quiet queue would never be narrowed.
  UPDATE queue_counts c SET changes = c.changes + g.changes
  FROM (SELECT queue, sum(changes) AS changes FROM unnest(gone) GROUP BY queue) g
  WHERE c.queue = g.queue AND c.writer = counts_writer()
    AND c.generation = (SELECT * FROM own_generation(g.queue));
  RETURN cardinality(locked) >= most;
END $$;
)";

}  // namespace

SchemaStep step_to_v5() {
  return {.scripts = {kV5SnapshotFunctions, kV5Membership, kV5ReadyIndex, kV5HeldIndex,
                      kV5KeyedIndex, kV5CountsColumns, kV5Bounds, kV5Counting, kV5FirstBounds,
                      kV5Keys, kV5JobFunctions, kV5TidyingFunctions},
          .objects = {77, 50}};
}

}  // namespace holler::postgres
