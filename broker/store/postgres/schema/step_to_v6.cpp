#include <string_view>

#include "broker/store/postgres/schema/steps.h"

// The step to version 6, in which brokers tell each other how they use queues.
// docs/postgresql-internals.md explains it, under "Usage of queues".
namespace holler::postgres {
namespace {

constexpr std::string_view kV6Tables = R"(
ALTER TABLE brokers DROP CONSTRAINT brokers_schema_version_check, ADD CHECK (schema_version = 6);
ALTER TABLE store ADD epoch_start timestamptz;

-- It has no foreign key, as that would make a report and the drop of its queue wait for each other.
CREATE TABLE queue_usage (
  queue bigint,
  session bigint,              -- 0 stands for all sessions that have ended.
  generation bigint,           -- It lasts 32 updates.
  updates bigint NOT NULL,
  written_by xid NOT NULL,     -- The transaction that last reported.
  consumers bigint NOT NULL,
  is_exclusive boolean NOT NULL,
  used timestamptz NOT NULL,   -- Without consumers, the session has not used the queue after this.
  PRIMARY KEY (queue, session, generation)
) WITH (fillfactor = 70, vacuum_truncate = false);
)";

constexpr std::string_view kV6Reading = R"(
CREATE FUNCTION usage_of(q bigint) RETURNS SETOF queue_usage LANGUAGE sql STABLE AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_usage WHERE queue = q ORDER BY session DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_usage WHERE queue = q AND session < found.session
      ORDER BY session DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;

-- The rows before this queue and session, backwards. It reads only as many as the caller takes.
CREATE FUNCTION usage_before(q bigint, s bigint) RETURNS SETOF queue_usage LANGUAGE sql STABLE AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_usage WHERE (queue, session) < (q, s)
     ORDER BY queue DESC, session DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_usage WHERE (queue, session) < (found.queue, found.session)
      ORDER BY queue DESC, session DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;

CREATE FUNCTION session_usage(q bigint, s bigint) RETURNS SETOF queue_usage LANGUAGE sql STABLE AS $$
  SELECT * FROM queue_usage WHERE queue = q AND session = s ORDER BY generation DESC LIMIT 1 $$;
)";

constexpr std::string_view kV6Writing = R"(
CREATE FUNCTION write_usage(q bigint, s bigint, count bigint, is_alone boolean, used_at timestamptz)
RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  UPDATE queue_usage SET generation = (updates + 1) / 32, updates = updates + 1,
    written_by = pg_current_xact_id()::xid, consumers = count, is_exclusive = is_alone, used = used_at
  WHERE queue = q AND session = s AND generation = (SELECT generation FROM session_usage(q, s));
  IF FOUND THEN RETURN; END IF;
  INSERT INTO queue_usage VALUES (q, s, 0, 0, pg_current_xact_id()::xid, count, is_alone, used_at);
END $$;

-- A repeated use is dated a little ahead, so that the next ones need not be written.
CREATE FUNCTION report_usage(q bigint, s bigint, count bigint, is_alone boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  lead CONSTANT interval := '250 ms';
  used_at timestamptz := clock_timestamp();
  own queue_usage;
BEGIN
  IF (SELECT id FROM queues WHERE id = q) IS NULL THEN RETURN; END IF;
  SELECT * INTO own FROM session_usage(q, s);
  IF (own.consumers, own.is_exclusive) = (count, is_alone) THEN
    IF count > 0 OR own.used BETWEEN used_at AND used_at + lead THEN RETURN; END IF;
    used_at := used_at + lead;
  END IF;
  PERFORM write_usage(q, s, count, is_alone, used_at);
END $$;
)";

constexpr std::string_view kV6Tidying = R"(
-- Deletes a row of a dropped queue or of a session that has ended, and keeps its last use under
-- session 0. A row that has changed under an old snapshot only loses its consumers, as scans would
-- otherwise have to read its dead versions. Returns whether it changed anything.
CREATE FUNCTION retire_usage(stale queue_usage) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE locked tid;
BEGIN
  IF stale.consumers = 0 AND NOT predates_snapshots(stale.written_by) THEN RETURN false; END IF;
  PERFORM lock_exclusive();
  SELECT ctid, consumers, used INTO locked, stale.consumers, stale.used FROM queue_usage
  WHERE (queue, session, generation) = (stale.queue, stale.session, stale.generation)
  FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN RETURN false; END IF;
  IF stale.consumers > 0 THEN stale.used := clock_timestamp(); END IF;
  IF NOT predates_snapshots(stale.written_by) THEN
    UPDATE queue_usage SET consumers = 0, is_exclusive = false, used = stale.used WHERE ctid = locked;
    RETURN true;
  END IF;
  DELETE FROM queue_usage WHERE ctid = locked;
  PERFORM write_usage(stale.queue, 0, 0, false,
                      greatest(stale.used, (SELECT used FROM session_usage(stale.queue, 0))))
  FROM queues WHERE id = stale.queue;
  RETURN true;
END $$;

-- Looks at `most` rows before a position, and returns the position that it has reached. It leaves
-- the rows of other live sessions to them, so that their reports never wait.
CREATE FUNCTION sweep_usage(INOUT q bigint, INOUT s bigint, own_session bigint, most bigint,
                            OUT is_at_end boolean, OUT has_retired boolean) LANGUAGE plpgsql AS $$
DECLARE
  -- Read before the sessions, so that one which has just joined is not taken for ended.
  batch queue_usage[] := ARRAY(SELECT u FROM usage_before(q, s) u LIMIT most);
  live bigint[] := ARRAY(SELECT id FROM all_brokers());
  one queue_usage;
BEGIN
  is_at_end := cardinality(batch) < most;
  has_retired := false;
  FOREACH one IN ARRAY batch LOOP
    q := one.queue;
    s := one.session;
    IF s IN (0, own_session) THEN
      CONTINUE WHEN (SELECT id FROM queues WHERE id = q) IS NOT NULL;
    ELSE
      CONTINUE WHEN s = ANY (live);
    END IF;
    has_retired := retire_usage(one) OR has_retired;
  END LOOP;
END $$;
)";

}  // namespace

SchemaStep step_to_v6() {
  return {.scripts = {kV6Tables, kV6Reading, kV6Writing, kV6Tidying}, .objects = {79, 50}};
}

}  // namespace holler::postgres
