-- A store of version 7, from `pg_dump --schema=holler --no-owner --inserts`, without comments and empty lines.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA holler;
CREATE FUNCTION holler.add_counts(q bigint, more_jobs bigint, more_delayed bigint, more_held bigint, more_size bigint, more_weight bigint, low_place bigint DEFAULT NULL::bigint, low_due bigint DEFAULT NULL::bigint, more_ready nummultirange DEFAULT NULL::nummultirange, more_holders nummultirange DEFAULT NULL::nummultirange) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.add_namespace_bytes(n bigint, bytes numeric) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  IF bytes <> 0 THEN PERFORM add_counts(-4 - n, 0, 0, 0, 0, bytes::bigint); END IF;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE UNLOGGED TABLE holler.brokers (
    id bigint NOT NULL,
    pid integer NOT NULL,
    started timestamp with time zone NOT NULL,
    seen timestamp with time zone NOT NULL,
    lease interval NOT NULL,
    knows bigint NOT NULL,
    schema_version bigint NOT NULL,
    generation bigint DEFAULT 0 NOT NULL,
    CONSTRAINT brokers_schema_version_check CHECK ((schema_version = 7))
);
CREATE FUNCTION holler.all_brokers() RETURNS SETOF holler.brokers
    LANGUAGE sql STABLE
    AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM brokers ORDER BY id DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM brokers WHERE id < found.id ORDER BY id DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;
CREATE TABLE holler.queue_counts (
    queue bigint NOT NULL,
    writer bigint NOT NULL,
    jobs bigint NOT NULL,
    delayed bigint NOT NULL,
    held bigint NOT NULL,
    size bigint NOT NULL,
    weight bigint NOT NULL,
    generation bigint DEFAULT 0 NOT NULL,
    changes bigint DEFAULT 0 NOT NULL,
    written_by xid DEFAULT '0'::xid NOT NULL,
    first_place bigint,
    first_due bigint,
    ready nummultirange DEFAULT '{}'::nummultirange NOT NULL,
    holders nummultirange DEFAULT '{}'::nummultirange NOT NULL
)
WITH (fillfactor='30', vacuum_truncate='false');
CREATE FUNCTION holler.all_counts() RETURNS SETOF holler.queue_counts
    LANGUAGE sql STABLE
    AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_counts ORDER BY queue DESC, writer DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_counts WHERE (queue, writer) < (found.queue, found.writer)
      ORDER BY queue DESC, writer DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found WHERE old_snapshot() IS NOT NULL
  UNION ALL (SELECT * FROM queue_counts WHERE old_snapshot() IS NULL ORDER BY queue) $$;
CREATE TABLE holler.last_commits (
    writer bigint NOT NULL,
    number bigint NOT NULL,
    written timestamp with time zone NOT NULL,
    generation bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='50');
CREATE FUNCTION holler.all_last_commits() RETURNS SETOF holler.last_commits
    LANGUAGE sql STABLE
    AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM last_commits ORDER BY writer DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM last_commits WHERE writer < found.writer
      ORDER BY writer DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found WHERE old_snapshot() IS NOT NULL
  UNION ALL (SELECT * FROM last_commits WHERE old_snapshot() IS NULL ORDER BY writer) $$;
CREATE FUNCTION holler.broker_generation(broker bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$SELECT generation FROM brokers WHERE id = broker ORDER BY generation DESC LIMIT 1$$;
CREATE FUNCTION holler.check_store(expected_epoch bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  IF NOT EXISTS (SELECT FROM store WHERE epoch = expected_epoch AND written_by = xmin) THEN
    RAISE 'the store was emptied, replaced or restored';
  END IF;
END $$;
CREATE FUNCTION holler.clear_counts(counts holler.queue_counts[], most bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.clear_dropped_queues(counts holler.queue_counts[], most bigint, most_bytes bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.clear_key_starts(most bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.coarsen(ranges nummultirange) RETURNS nummultirange
    LANGUAGE plpgsql
    AS $$ BEGIN
  RETURN ranges + coalesce((
    SELECT range_agg(gap) FROM (
      SELECT gap FROM unnest(multirange(range_merge(ranges)) - ranges) gap
      WHERE upper(gap) - lower(gap) < 1e17 ORDER BY upper(gap) - lower(gap) DESC OFFSET 40) small),
    '{}');
END $$;
CREATE FUNCTION holler.count_bytes() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'holler'
    AS $$ BEGIN
  PERFORM add_counts(counts_id(TG_TABLE_NAME), 0, 0, 0,
                     CASE TG_OP WHEN 'INSERT' THEN sum(size) ELSE -sum(size) END::bigint, 0)
  FROM changed HAVING count(*) > 0;
  RETURN NULL;
END $$;
CREATE FUNCTION holler.count_jobs() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'holler'
    AS $$
BEGIN
  IF TG_ARGV[0] = '-1' THEN
    PERFORM add_counts(queue, -count(*), -count(*) FILTER (WHERE due > 0),
      -count(*) FILTER (WHERE holder > 0),
      -sum(CASE WHEN shared THEN 0 ELSE size END + octet_length(last_error)), -sum(weight))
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
      sum(CASE WHEN shared THEN 0 ELSE size END + octet_length(last_error)) AS size,
      sum(weight) AS weight, min(place) AS place, min(nullif(due, 0)) AS due
    FROM changed GROUP BY 1, 2, 3, 4, 5) alike
  GROUP BY queue;
  RETURN NULL;
END $$;
CREATE FUNCTION holler.count_shared_bytes() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'holler'
    AS $$ BEGIN
  PERFORM add_counts(CASE namespace WHEN 0 THEN counts_id(TG_TABLE_NAME) ELSE -4 - namespace END, 0, 0, 0,
                     CASE TG_OP WHEN 'INSERT' THEN sum(size) ELSE -sum(size) END::bigint, 0)
  FROM changed GROUP BY namespace;
  RETURN NULL;
END $$;
CREATE FUNCTION holler.counts_id(table_name name) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT -array_position('{shared_bodies,retained,client_sessions}'::name[], table_name) $$;
CREATE FUNCTION holler.counts_of(q bigint) RETURNS SETOF holler.queue_counts
    LANGUAGE sql STABLE
    AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_counts WHERE queue = q ORDER BY writer DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_counts WHERE queue = q AND writer < found.writer
      ORDER BY writer DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;
CREATE FUNCTION holler.counts_writer() RETURNS bigint
    LANGUAGE sql STABLE
    AS $$
  SELECT coalesce(nullif(current_setting('holler.session', true), '')::bigint, -pg_backend_pid()) $$;
CREATE FUNCTION holler.end_all_delays(counts holler.queue_counts[], now bigint, most bigint) RETURNS boolean
    LANGUAGE sql
    AS $$
  SELECT max(end_delays(queue, now, most)) = most FROM (
    SELECT queue FROM unnest(counts) GROUP BY queue
    HAVING sum(delayed) > 0 AND min(first_due) <= now) with_delays $$;
CREATE FUNCTION holler.end_delays(q bigint, now bigint, most bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.end_holds(counts holler.queue_counts[], most bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.expire(q bigint, cutoff bigint, target bigint, why bytea, now bigint, most bigint, most_bytes bigint, OUT moved bigint, OUT oldest bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.first_due(q bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  SELECT due FROM jobs
  WHERE queue = q AND due > 0 AND due >= (SELECT min(first_due) FROM counts_of(q))
  ORDER BY due LIMIT 1 $$;
CREATE FUNCTION holler.first_held(q bigint, broker bigint, start bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  SELECT place FROM jobs WHERE holder > 0 AND holder = broker AND queue = q AND place + 0 >= start
  ORDER BY place + 0 LIMIT 1 $$;
CREATE FUNCTION holler.first_of_key(q bigint, k bytea) RETURNS TABLE(id tid, place bigint)
    LANGUAGE sql STABLE
    AS $$
  SELECT ctid, place FROM jobs WHERE key = k AND queue = q AND place + 0 >= coalesce(
    (SELECT place FROM key_starts WHERE key = k AND queue = q ORDER BY place DESC LIMIT 1), 0)
  ORDER BY place + 0 LIMIT 1 $$;
CREATE TABLE holler.history_topics (
    name bytea NOT NULL,
    added bigint NOT NULL,
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    dropped bigint DEFAULT 0 NOT NULL,
    dropped_seq bigint DEFAULT 0 NOT NULL,
    dropped_time bigint DEFAULT 0 NOT NULL,
    dropped_at bigint DEFAULT 0 NOT NULL,
    freed bigint DEFAULT 0 NOT NULL,
    "trim" bigint DEFAULT 0 NOT NULL,
    due bigint,
    namespace bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='70');
CREATE FUNCTION holler.history_added(t holler.history_topics, up_to bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$ BEGIN
  IF t.last_seq <= up_to THEN RETURN t.added; END IF;
  RETURN coalesce((
    SELECT ordinal - 1 FROM history
    WHERE namespace = t.namespace AND (topic, seq) > (t.name, up_to) AND topic <= t.name
    ORDER BY topic, seq LIMIT 1), t.added);
END $$;
CREATE FUNCTION holler.key_bytes(k bytea) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT 2 * octet_length(k)::bigint + 128 $$;
CREATE FUNCTION holler.lock_counts(wanted holler.queue_counts[]) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$ BEGIN
  PERFORM lock_exclusive();
  RETURN ARRAY(SELECT locked.ctid FROM unnest(wanted) w, LATERAL (
    SELECT ctid FROM queue_counts WHERE (queue, writer, generation) = (w.queue, w.writer, w.generation)
    FOR UPDATE SKIP LOCKED) locked);
END $$;
CREATE FUNCTION holler.lock_exclusive() RETURNS void
    LANGUAGE sql
    AS $$SELECT pg_advisory_xact_lock(1215261810, 1)$$;
CREATE FUNCTION holler.lock_held(q bigint, places bigint[], me bigint) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$
DECLARE
  ids tid[] := ARRAY(SELECT held.ctid FROM unnest(places) p, LATERAL (
    SELECT ctid FROM jobs WHERE queue = q AND place = p AND holder = me FOR UPDATE) held);
BEGIN
  IF cardinality(ids) < cardinality(places) AND EXISTS (SELECT FROM queues WHERE id = q) THEN
    RAISE 'this broker no longer holds a job that it settles';
  END IF;
  RETURN ids;
END $$;
CREATE FUNCTION holler.lock_oldest(q bigint, before_place bigint, most bigint, most_bytes bigint, with_held boolean) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$ BEGIN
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
CREATE FUNCTION holler.look_for_old_snapshot() RETURNS void
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.mark_commit(own_writer bigint, own_number bigint, must_wait boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  IF NOT must_wait AND pg_current_xact_id_if_assigned() IS NULL THEN RETURN; END IF;
  UPDATE last_commits
  SET number = own_number, written = clock_timestamp(),
      generation = greatest(generation, own_number / 32)
  WHERE writer = own_writer AND generation >= (
    SELECT generation FROM last_commits WHERE writer = own_writer ORDER BY generation DESC LIMIT 1);
  IF NOT FOUND THEN INSERT INTO last_commits VALUES (own_writer, own_number, clock_timestamp()); END IF;
END $$;
CREATE FUNCTION holler.merge_counts(counts holler.queue_counts[], most bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.narrow_bounds(own holler.queue_counts) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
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
CREATE FUNCTION holler.new_body(bytea) RETURNS bigint
    LANGUAGE sql
    AS $_$INSERT INTO bodies (record) VALUES ($1) RETURNING id$_$;
CREATE FUNCTION holler.note_emptied() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'holler'
    AS $$
DECLARE is_emptied boolean := true;
BEGIN
  IF pg_trigger_depth() > 1 THEN RETURN NULL; END IF;  -- It follows from another table's change.
  IF TG_OP = 'DELETE' THEN
    EXECUTE format('SELECT NOT EXISTS (SELECT FROM %I)', TG_TABLE_NAME) INTO is_emptied;
    is_emptied := is_emptied AND EXISTS (SELECT FROM gone);
  END IF;
  IF NOT is_emptied THEN RETURN NULL; END IF;
  -- Leave the rest consistent, in case the operator chooses to go on with it.
  IF TG_TABLE_NAME = 'jobs' THEN
    DELETE FROM bodies;
    DELETE FROM shared_bodies;
    DELETE FROM pending_releases;
    DELETE FROM queue_counts WHERE queue > 0 OR queue = counts_id('shared_bodies');
  ELSIF TG_TABLE_NAME = 'history' THEN
    DELETE FROM history_topics;
    UPDATE history_state SET bytes = 0;
  ELSE
    DELETE FROM queue_counts WHERE queue = counts_id(TG_TABLE_NAME);
  END IF;
  DELETE FROM publish_ids;  -- Or a lost message that is sent again would be taken for a repeat.
  -- Keep the name of a table that the store cannot work without.
  UPDATE store SET emptied = TG_TABLE_NAME, written_by = NULL WHERE emptied IS NULL
    OR emptied IN ('jobs', 'history', 'publish_ids', 'retained', 'client_sessions');
  RETURN NULL;
END $$;
CREATE FUNCTION holler.number_row() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
  EXECUTE format('SELECT coalesce(max(row_id), 0) + 1 FROM %s', TG_RELID::regclass) INTO NEW.row_id;
  RETURN NEW;
END $$;
CREATE FUNCTION holler.old_snapshot() RETURNS xid
    LANGUAGE sql STABLE
    AS $$ SELECT nullif(current_setting('holler.old_snapshot', true), '')::xid $$;
CREATE FUNCTION holler.oldest_unheld(q bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  SELECT joined FROM jobs
  WHERE queue = q AND place >= (SELECT min(first_place) FROM counts_of(q)) AND holder = 0
  ORDER BY place LIMIT 1 $$;
CREATE FUNCTION holler.own_generation(q bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  SELECT generation FROM queue_counts WHERE queue = q AND writer = counts_writer()
  ORDER BY generation DESC LIMIT 1 $$;
CREATE FUNCTION holler.place_of(q bigint, id bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$ BEGIN
  RETURN coalesce(
    (SELECT place FROM jobs WHERE queue = q AND place = id AND lasting_id IS NULL),
    (SELECT place FROM (SELECT queue, place FROM jobs WHERE lasting_id = id LIMIT 1) moved
     WHERE queue = q));
END $$;
CREATE FUNCTION holler.places_in(ranges nummultirange) RETURNS TABLE(priority integer, low bigint, high bigint)
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT 255 - div(lower(r), 1e19)::integer, (lower(r) % 1e19)::bigint, (upper(r) % 1e19)::bigint
  FROM unnest(ranges) r $$;
CREATE FUNCTION holler.predates_snapshots(written_by xid) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$SELECT old_snapshot() IS NULL OR abs(age(written_by)::bigint) > age(old_snapshot())$$;
CREATE FUNCTION holler.promote(q bigint, keys bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  WITH firsts AS MATERIALIZED (
    SELECT k, id, place FROM unnest(keys) k LEFT JOIN first_of_key(q, k) ON true),
  noted AS (
    INSERT INTO key_starts (key, queue, place)
    SELECT k, q, coalesce(place, (SELECT nextval('places'))) FROM firsts
    WHERE old_snapshot() IS NOT NULL)
  UPDATE jobs SET behind = false
  WHERE behind AND ctid = ANY (ARRAY(SELECT id FROM firsts WHERE id IS NOT NULL));
END $$;
CREATE FUNCTION holler.ready_places(q bigint) RETURNS TABLE(priority integer, low bigint, high bigint)
    LANGUAGE sql STABLE
    AS $$
  SELECT p.* FROM (SELECT range_agg(r) FROM counts_of(q), unnest(ready) r) united (ranges),
    places_in(ranges) p $$;
CREATE FUNCTION holler.ready_range(priority integer, low bigint, high bigint) RETURNS numrange
    LANGUAGE sql IMMUTABLE
    AS $$SELECT numrange((255 - priority) * 1e19 + low, (255 - priority) * 1e19 + high)$$;
CREATE FUNCTION holler.recount_after_emptying() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'holler'
    AS $$ BEGIN
  PERFORM recount_namespaces();
  RETURN NULL;
END $$;
CREATE FUNCTION holler.recount_namespaces() RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  PERFORM add_namespace_bytes(namespace, sum(bytes)) FROM (
    SELECT namespace, octet_length(record) + 200 FROM history
    UNION ALL SELECT namespace, key_bytes(name) FROM history_topics
    UNION ALL SELECT namespace, key_bytes(id) FROM publish_ids
    UNION ALL SELECT -4 - queue, -weight FROM queue_counts WHERE queue <= -4) each_row (namespace, bytes)
  GROUP BY namespace;
END $$;
CREATE FUNCTION holler.release_bodies(released bigint[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  locked bigint[] := ARRAY(
    SELECT body FROM shared_bodies WHERE body = ANY (released) FOR UPDATE SKIP LOCKED);
  postponed bigint;
BEGIN
  INSERT INTO pending_releases (body)
  SELECT b FROM unnest(released) b WHERE b NOT IN (SELECT unnest(locked))
    AND (SELECT true FROM shared_bodies WHERE body = b);
  GET DIAGNOSTICS postponed = ROW_COUNT;
  -- Every row exists. An upsert always finds it by its key, which a join might not.
  INSERT INTO shared_bodies AS s
  SELECT b, 0, count(*) FROM unnest(released) b WHERE (b IN (SELECT unnest(locked))) IS TRUE
  GROUP BY b
  ON CONFLICT (body) DO UPDATE SET jobs = s.jobs - excluded.jobs;
  WITH gone AS (DELETE FROM shared_bodies WHERE body = ANY (locked) AND jobs = 0 RETURNING body)
  DELETE FROM bodies WHERE id = ANY (ARRAY(SELECT body FROM gone));
  RETURN cardinality(released) - postponed;
END $$;
CREATE FUNCTION holler.release_pending(most bigint, most_bytes bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.remove_jobs(q bigint, ids tid[], target bigint, why bytea, error bytea, now bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  keys bytea[];
  released bigint[];
BEGIN
  SELECT array_agg(DISTINCT key) FILTER (WHERE key IS NOT NULL), array_agg(body) FILTER (WHERE shared)
  INTO keys, released FROM jobs WHERE ctid = ANY (ids);
  IF keys IS NOT NULL THEN PERFORM lock_exclusive(); END IF;
  IF target = 0 THEN
    WITH gone AS (DELETE FROM jobs WHERE ctid = ANY (ids) RETURNING body, shared)
    DELETE FROM bodies
    WHERE id = ANY (ARRAY(SELECT body FROM gone WHERE body IS NOT NULL AND NOT shared));
    IF released IS NOT NULL THEN PERFORM release_bodies(released); END IF;
  ELSE
    WITH gone AS (DELETE FROM jobs WHERE ctid = ANY (ids) RETURNING *)
    INSERT INTO jobs
    SELECT target, nextval('places'), now, 0, 0, 0, size, weight, priority, key IS NOT NULL, body,
           key, why, record, coalesce(lasting_id, place), shared,
           coalesce(nullif(error, ''), last_error)
    FROM (SELECT * FROM gone ORDER BY place) in_order;
    IF keys IS NOT NULL THEN PERFORM promote(target, keys); END IF;
  END IF;
  IF keys IS NOT NULL THEN PERFORM promote(q, keys); END IF;
  RETURN cardinality(ids);
END $$;
CREATE FUNCTION holler.report_usage(q bigint, s bigint, count bigint, is_alone boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
CREATE TABLE holler.queue_usage (
    queue bigint NOT NULL,
    session bigint NOT NULL,
    generation bigint NOT NULL,
    updates bigint NOT NULL,
    written_by xid NOT NULL,
    consumers bigint NOT NULL,
    is_exclusive boolean NOT NULL,
    used timestamp with time zone NOT NULL
)
WITH (fillfactor='70', vacuum_truncate='false');
CREATE FUNCTION holler.retire_usage(stale holler.queue_usage) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.server_system_id() RETURNS text
    LANGUAGE plpgsql
    AS $$ BEGIN
  RETURN (pg_control_system()).system_identifier;
EXCEPTION WHEN OTHERS THEN RETURN NULL;
END $$;
CREATE FUNCTION holler.server_timeline() RETURNS text
    LANGUAGE plpgsql
    AS $$ BEGIN
  RETURN left(pg_walfile_name(pg_current_wal_lsn()), 8);
EXCEPTION WHEN OTHERS THEN RETURN NULL;
END $$;
CREATE FUNCTION holler.session_usage(q bigint, s bigint) RETURNS SETOF holler.queue_usage
    LANGUAGE sql STABLE
    AS $$
  SELECT * FROM queue_usage WHERE queue = q AND session = s ORDER BY generation DESC LIMIT 1 $$;
CREATE FUNCTION holler.set_tidy_position(table_name text, reached bigint) RETURNS text
    LANGUAGE sql
    AS $$ SELECT set_config('holler.tidied_' || table_name, reached::text, false) $$;
CREATE FUNCTION holler.sweep_usage(INOUT q bigint, INOUT s bigint, own_session bigint, most bigint, OUT is_at_end boolean, OUT has_retired boolean) RETURNS record
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.take_over_bounds(INOUT own holler.queue_counts) RETURNS holler.queue_counts
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION holler.tidy_position(table_name text) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$
  SELECT coalesce(nullif(current_setting('holler.tidied_' || table_name, true), '')::bigint, 0) *
    (old_snapshot() IS NOT NULL)::integer $$;
CREATE FUNCTION holler.usage_before(q bigint, s bigint) RETURNS SETOF holler.queue_usage
    LANGUAGE sql STABLE
    AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_usage WHERE (queue, session) < (q, s)
     ORDER BY queue DESC, session DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_usage WHERE (queue, session) < (found.queue, found.session)
      ORDER BY queue DESC, session DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;
CREATE FUNCTION holler.usage_of(q bigint) RETURNS SETOF holler.queue_usage
    LANGUAGE sql STABLE
    AS $$
  WITH RECURSIVE found AS (
    (SELECT * FROM queue_usage WHERE queue = q ORDER BY session DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
      SELECT * FROM queue_usage WHERE queue = q AND session < found.session
      ORDER BY session DESC, generation DESC LIMIT 1) next)
  SELECT * FROM found $$;
CREATE FUNCTION holler.write_usage(q bigint, s bigint, count bigint, is_alone boolean, used_at timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  UPDATE queue_usage SET generation = (updates + 1) / 32, updates = updates + 1,
    written_by = pg_current_xact_id()::xid, consumers = count, is_exclusive = is_alone, used = used_at
  WHERE queue = q AND session = s AND generation = (SELECT generation FROM session_usage(q, s));
  IF FOUND THEN RETURN; END IF;
  INSERT INTO queue_usage VALUES (q, s, 0, 0, pg_current_xact_id()::xid, count, is_alone, used_at);
END $$;
CREATE TABLE holler.bindings (
    queue bigint NOT NULL,
    pattern bytea NOT NULL
);
CREATE TABLE holler.bodies (
    id bigint NOT NULL,
    record bytea NOT NULL
)
WITH (vacuum_truncate='false', toast.vacuum_truncate='false');
ALTER TABLE ONLY holler.bodies ALTER COLUMN record SET STORAGE EXTERNAL;
ALTER TABLE holler.bodies ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME holler.bodies_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE holler.broker_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE holler.catalog_changes (
    version bigint NOT NULL,
    queue bigint NOT NULL,
    namespace bigint NOT NULL,
    digest bytea NOT NULL
)
WITH (vacuum_truncate='false');
CREATE TABLE holler.catalog_version (
    version bigint NOT NULL,
    row_id integer DEFAULT 1 NOT NULL
);
CREATE TABLE holler.client_sessions (
    namespace bigint NOT NULL,
    head bytea NOT NULL,
    tail_digest bytea NOT NULL,
    tail bytea NOT NULL,
    expires bigint NOT NULL,
    size bigint NOT NULL,
    record bytea NOT NULL
);
CREATE TABLE holler.damaged (
    id bigint NOT NULL,
    origin bytea NOT NULL,
    record bytea NOT NULL
);
ALTER TABLE holler.damaged ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME holler.damaged_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE holler.definitions (
    digest bytea NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    namespace bigint DEFAULT 0 NOT NULL
);
CREATE TABLE holler.history (
    seq bigint NOT NULL,
    ordinal bigint NOT NULL,
    "time" bigint NOT NULL,
    origin bigint NOT NULL,
    topic bytea NOT NULL,
    note bytea NOT NULL,
    record bytea NOT NULL,
    namespace bigint DEFAULT 0 NOT NULL
);
CREATE TABLE holler.history_erased (
    bucket bigint NOT NULL,
    last_seq bigint NOT NULL,
    namespace bigint DEFAULT 0 NOT NULL
);
CREATE TABLE holler.history_rules (
    pattern bytea NOT NULL,
    count bigint NOT NULL,
    age bigint NOT NULL,
    namespace bigint DEFAULT 0 NOT NULL
);
CREATE TABLE holler.history_skips (
    landed bigint NOT NULL,
    left_at bigint NOT NULL,
    has_lost boolean DEFAULT true NOT NULL
);
CREATE TABLE holler.history_state (
    newest bigint NOT NULL,
    bytes bigint NOT NULL,
    rules_version bigint NOT NULL,
    sweep bytea,
    row_id integer DEFAULT 1 NOT NULL,
    sweep_namespace bigint DEFAULT 0 NOT NULL
);
CREATE SEQUENCE holler.history_trims
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE holler.jobs (
    queue bigint NOT NULL,
    place bigint NOT NULL,
    joined bigint NOT NULL,
    due bigint NOT NULL,
    holder bigint NOT NULL,
    attempts bigint NOT NULL,
    size integer NOT NULL,
    weight integer NOT NULL,
    priority smallint NOT NULL,
    behind boolean NOT NULL,
    body bigint,
    key bytea,
    reason bytea NOT NULL,
    record bytea,
    lasting_id bigint,
    shared boolean DEFAULT false NOT NULL,
    last_error bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false', vacuum_index_cleanup='on');
CREATE TABLE holler.key_starts (
    id bigint NOT NULL,
    key bytea NOT NULL,
    queue bigint NOT NULL,
    place bigint NOT NULL
)
WITH (vacuum_truncate='false');
ALTER TABLE holler.key_starts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME holler.key_starts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE holler.namespaces (
    id bigint NOT NULL,
    name bytea NOT NULL
);
ALTER TABLE holler.namespaces ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME holler.namespaces_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE holler.pending_releases (
    id bigint NOT NULL,
    body bigint NOT NULL
)
WITH (vacuum_truncate='false');
ALTER TABLE holler.pending_releases ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME holler.pending_releases_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE holler.places
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE holler.publish_ids (
    id bytea NOT NULL,
    until bigint NOT NULL,
    namespace bigint DEFAULT 0 NOT NULL
);
CREATE TABLE holler.queues (
    id bigint NOT NULL,
    name bytea NOT NULL,
    weighed boolean NOT NULL,
    dead_letters bigint NOT NULL,
    namespace bigint DEFAULT 0 NOT NULL,
    settings bytea NOT NULL
);
ALTER TABLE holler.queues ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME holler.queues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE holler.retained (
    namespace bigint NOT NULL,
    head bytea NOT NULL,
    tail_digest bytea NOT NULL,
    tail bytea NOT NULL,
    expires bigint NOT NULL,
    size bigint NOT NULL,
    record bytea NOT NULL
);
CREATE TABLE holler.schema_version (
    version bigint NOT NULL,
    row_id integer DEFAULT 1 NOT NULL
);
CREATE TABLE holler.shared_bodies (
    body bigint NOT NULL,
    size bigint NOT NULL,
    jobs bigint NOT NULL,
    namespace bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='50', vacuum_truncate='false');
CREATE TABLE holler.store (
    id bigint NOT NULL,
    epoch bigint NOT NULL,
    server_start timestamp with time zone,
    timeline text,
    system_id text,
    written_by xid,
    emptied text,
    epoch_start timestamp with time zone
);
INSERT INTO holler.bindings VALUES (2, '\x6a6f62732e2a');
INSERT INTO holler.bindings VALUES (3, '\x626f756e64');
INSERT INTO holler.bodies OVERRIDING SYSTEM VALUE VALUES (1, '\x066a6f62732e62c00c78787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878000029b226da060d95ae');
INSERT INTO holler.bodies OVERRIDING SYSTEM VALUE VALUES (2, '\x0366616ecc0873737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373737373730000857e5bb4103d634f');
INSERT INTO holler.brokers VALUES (1798773690027335, 32011, '2027-01-01 09:36:05.760545+00', '2027-01-01 09:36:05.760545+00', '01:00:00', 0, 7, 0);
INSERT INTO holler.catalog_version VALUES (1798773690027335, 1);
INSERT INTO holler.client_sessions VALUES (1798773690027335, '\x636c69656e74', '\xe3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', '\x', 0, 179, '\x7374617465137c421342e57d72');
INSERT INTO holler.history VALUES (1, 1, 1798746054470, 4845503483617303275, '\x74', '\x800200000000', '\x0174077472696d6d65640000fe65300f60a128bd', 0);
INSERT INTO holler.history VALUES (2, 2, 1798746054473, 4845503483617303275, '\x74', '\x800200000000', '\x0174056f6c646572000008d6eebbec397408', 0);
INSERT INTO holler.history VALUES (3, 3, 1798746054474, 4845503483617303275, '\x74', '\x800200000000', '\x0174056e657765720a040003756e69746375700015c8e2b6d2ea419d', 0);
INSERT INTO holler.history VALUES (1798773690027335, 1, 1800000000000, 6216991172141737833, '\x74', '\x', '\x01740b6f6620746865207465616d00009fa0fed226ef1140', 1798773690027335);
INSERT INTO holler.history_rules VALUES ('\x74', 2, 0, 0);
INSERT INTO holler.history_rules VALUES ('\x74', 5, 0, 1798773690027335);
INSERT INTO holler.history_skips VALUES (1798748905265099, 3, true);
INSERT INTO holler.history_skips VALUES (1798773690027334, 1798748905265099, true);
INSERT INTO holler.history_state VALUES (1798773690027335, 890, 2, NULL, 1, 0);
INSERT INTO holler.history_topics VALUES ('\x74', 3, 1, 3, 0, 0, 0, 0, 0, 0, 1798746084470, 0);
INSERT INTO holler.history_topics VALUES ('\x74', 1, 1798773690027335, 1798773690027335, 0, 0, 0, 0, 0, 0, 1800000030000, 1798773690027335);
INSERT INTO holler.jobs VALUES (1, 2, 1798746054489, 0, 0, 0, 10, 4, 0, false, NULL, NULL, '\x617474656d707473', '\x066a6f62732e610464656164000080d9ef0ba6b30b86', NULL, false, '\x');
INSERT INTO holler.jobs VALUES (2, 3, 1798746054491, 0, 0, 0, 11, 5, 0, false, NULL, '\x6b', '\x', '\x066a6f62732e610566697273740000584532f75df4d7e2', NULL, false, '\x');
INSERT INTO holler.jobs VALUES (2, 4, 1798746054493, 0, 0, 0, 12, 6, 0, true, NULL, '\x6b', '\x', '\x066a6f62732e61067365636f6e64000068d0b33e310b662b', NULL, false, '\x');
INSERT INTO holler.jobs VALUES (2, 5, 1798746054494, 0, 0, 0, 1606, 1600, 0, false, 1, NULL, '\x', NULL, NULL, false, '\x');
INSERT INTO holler.jobs VALUES (2, 6, 1798746054495, 0, 0, 0, 12, 6, 9, false, NULL, NULL, '\x', '\x066a6f62732e6206757267656e7400007a8716b9cad23750', NULL, false, '\x');
INSERT INTO holler.jobs VALUES (3, 7, 1798746054522, 0, 0, 0, 27, 6, 0, false, NULL, NULL, '\x', '\x05626f756e6406726f75746564000009616d712e746f70696305626f756e6402000000000031639c9dc3566e84', NULL, false, '\x');
INSERT INTO holler.jobs VALUES (1798773690027337, 1798773690027336, 1800000000000, 0, 0, 0, 1103, 1100, 0, false, 2, NULL, '\x', NULL, NULL, true, '\x');
INSERT INTO holler.jobs VALUES (1798773690027335, 1798773690027337, 1800000000000, 0, 0, 0, 1103, 1100, 0, false, 2, NULL, '\x617474656d707473', NULL, 1798773690027335, true, '\x69742062726f6b65');
INSERT INTO holler.key_starts OVERRIDING SYSTEM VALUE VALUES (1, '\x6b', 2, 3);
INSERT INTO holler.last_commits VALUES (4781859042517586069, 2, '2026-12-31 20:28:25.285126+00', 0);
INSERT INTO holler.last_commits VALUES (3925464696252637104, 2, '2027-01-01 03:21:30.059718+00', 0);
INSERT INTO holler.namespaces VALUES (0, '\x2f');
INSERT INTO holler.namespaces VALUES (1798773690027335, '\x7465616d');
INSERT INTO holler.publish_ids VALUES ('\x0a6a6f62732e610a31', 1798746654491, 0);
INSERT INTO holler.publish_ids VALUES ('\x6964', 9000000000000, 1798773690027335);
INSERT INTO holler.queue_counts VALUES (1, 24182, 1, 0, 0, 10, 4, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (2, 24182, 4, 0, 0, 1641, 1617, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (3, 24182, 1, 0, 0, 27, 6, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (1798773690027337, 32011, 1, 0, 0, 0, 1100, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (1798773690027336, 32011, 0, 0, 0, 0, 0, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (1798773690027335, 32011, 1, 0, 0, 8, 1100, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (-2, 32011, 0, 0, 0, 183, 0, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (-3, 32011, 0, 0, 0, 179, 0, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (2, -19289, 0, 0, 0, 0, 0, 0, 8, '936', 3, NULL, '{[2460000000000000000006,2469223372036854775807),[2550000000000000000003,2559223372036854775807)}', '{}');
INSERT INTO holler.queue_counts VALUES (1798773690027337, -19289, 0, 0, 0, 0, 0, 0, 8, '936', 1798773690027336, NULL, '{[2550001798773690027336,2559223372036854775807)}', '{}');
INSERT INTO holler.queue_counts VALUES (1798773690027335, -19289, 0, 0, 0, 0, 0, 0, 8, '936', 1798773690027337, NULL, '{[2550001798773690027337,2559223372036854775807)}', '{}');
INSERT INTO holler.queue_counts VALUES (1, -19289, 0, 0, 0, 0, 0, 0, 8, '936', 2, NULL, '{[2550000000000000000002,2559223372036854775807)}', '{}');
INSERT INTO holler.queue_counts VALUES (3, -19289, 0, 0, 0, 0, 0, 0, 8, '936', 7, NULL, '{[2550000000000000000007,2559223372036854775807)}', '{}');
INSERT INTO holler.queue_counts VALUES (-1798773690027339, -17885, 0, 0, 0, 0, 486, 0, 8, '981', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (-1798773690027339, 32011, 0, 0, 0, 1103, 0, 0, 0, '0', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_counts VALUES (-4, -17885, 0, 0, 0, 0, 942, 0, 8, '981', NULL, NULL, '{}', '{}');
INSERT INTO holler.queue_usage VALUES (2, 1798773690027335, 0, 0, '983', 3, true, '2027-01-01 09:36:05.761586+00');
INSERT INTO holler.queue_usage VALUES (3, 0, 0, 0, '984', 0, false, '2027-01-01 03:21:30+00');
INSERT INTO holler.queues VALUES (1, '\x712e64656164', false, 0, 0, '\x080138e80740c0ee6d4801880101900101980103b801092de180a57491da64');
INSERT INTO holler.queues VALUES (2, '\x71', false, 1, 0, '\x0801300138e80740c0ee6d4801880101900101980102b8010996d14f2963e5488b');
INSERT INTO holler.queues VALUES (3, '\x706c61696e', false, 0, 0, '\x0801500168014229094f9b031652');
INSERT INTO holler.queues VALUES (1798773690027335, '\x6661696c6564', false, 0, 1798773690027335, '\x08016000fe6075894d73');
INSERT INTO holler.queues VALUES (1798773690027336, '\x61', false, 1798773690027335, 1798773690027335, '\x08016000fe6075894d73');
INSERT INTO holler.queues VALUES (1798773690027337, '\x62', false, 0, 1798773690027335, '\x08016000fe6075894d73');
INSERT INTO holler.retained VALUES (1798773690027335, '\x746f706963', '\xe3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', '\x', 9000000000000, 183, '\x6c6173742076616c7565804f9e3fcd2d5f9e');
INSERT INTO holler.schema_version VALUES (7, 1);
INSERT INTO holler.shared_bodies VALUES (2, 1103, 2, 1798773690027335);
INSERT INTO holler.store VALUES (-6013289931063669785, 1798773690027334, '2027-01-01 03:21:29.814214+00', '00000001', '7725674166671211639', '861', NULL, NULL);
SELECT pg_catalog.setval('holler.bodies_id_seq', 2, true);
SELECT pg_catalog.setval('holler.broker_ids', 1798773690027335, true);
SELECT pg_catalog.setval('holler.damaged_id_seq', 1, false);
SELECT pg_catalog.setval('holler.history_trims', 1, false);
SELECT pg_catalog.setval('holler.key_starts_id_seq', 1, true);
SELECT pg_catalog.setval('holler.namespaces_id_seq', 1798773690027335, true);
SELECT pg_catalog.setval('holler.pending_releases_id_seq', 1, false);
SELECT pg_catalog.setval('holler.places', 1798773690027337, true);
SELECT pg_catalog.setval('holler.queues_id_seq', 1798773690027337, true);
ALTER TABLE ONLY holler.bindings
    ADD CONSTRAINT bindings_pkey PRIMARY KEY (queue, pattern);
ALTER TABLE ONLY holler.bodies
    ADD CONSTRAINT bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.brokers
    ADD CONSTRAINT brokers_pkey PRIMARY KEY (id, generation);
ALTER TABLE ONLY holler.catalog_changes
    ADD CONSTRAINT catalog_changes_pkey PRIMARY KEY (version, queue, namespace, digest);
ALTER TABLE ONLY holler.catalog_version
    ADD CONSTRAINT catalog_version_pkey PRIMARY KEY (row_id);
ALTER TABLE ONLY holler.client_sessions
    ADD CONSTRAINT client_sessions_pkey PRIMARY KEY (namespace, head, tail_digest);
ALTER TABLE ONLY holler.damaged
    ADD CONSTRAINT damaged_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (namespace, digest);
ALTER TABLE ONLY holler.history_erased
    ADD CONSTRAINT history_erased_pkey PRIMARY KEY (namespace, bucket);
ALTER TABLE ONLY holler.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY holler.history_rules
    ADD CONSTRAINT history_rules_pkey PRIMARY KEY (namespace, pattern);
ALTER TABLE ONLY holler.history_skips
    ADD CONSTRAINT history_skips_pkey PRIMARY KEY (landed);
ALTER TABLE ONLY holler.history_state
    ADD CONSTRAINT history_state_pkey PRIMARY KEY (row_id);
ALTER TABLE ONLY holler.history_topics
    ADD CONSTRAINT history_topics_pkey PRIMARY KEY (namespace, name);
ALTER TABLE ONLY holler.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (queue, place);
ALTER TABLE ONLY holler.key_starts
    ADD CONSTRAINT key_starts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.last_commits
    ADD CONSTRAINT last_commits_pkey PRIMARY KEY (writer, generation);
ALTER TABLE ONLY holler.namespaces
    ADD CONSTRAINT namespaces_name_key UNIQUE (name);
ALTER TABLE ONLY holler.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.pending_releases
    ADD CONSTRAINT pending_releases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.publish_ids
    ADD CONSTRAINT publish_ids_pkey PRIMARY KEY (namespace, id);
ALTER TABLE ONLY holler.queue_counts
    ADD CONSTRAINT queue_counts_pkey PRIMARY KEY (queue, writer, generation);
ALTER TABLE ONLY holler.queue_usage
    ADD CONSTRAINT queue_usage_pkey PRIMARY KEY (queue, session, generation);
ALTER TABLE ONLY holler.queues
    ADD CONSTRAINT queues_namespace_name_key UNIQUE (namespace, name);
ALTER TABLE ONLY holler.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.retained
    ADD CONSTRAINT retained_pkey PRIMARY KEY (namespace, head, tail_digest);
ALTER TABLE ONLY holler.schema_version
    ADD CONSTRAINT schema_version_pkey PRIMARY KEY (row_id);
ALTER TABLE ONLY holler.shared_bodies
    ADD CONSTRAINT shared_bodies_pkey PRIMARY KEY (body);
ALTER TABLE ONLY holler.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (id);
CREATE INDEX client_sessions_expires_idx ON holler.client_sessions USING btree (expires) WHERE (expires > 0);
CREATE INDEX history_by_ordinal ON holler.history USING btree (namespace, topic, ordinal);
CREATE INDEX history_by_topic ON holler.history USING btree (namespace, topic, seq);
CREATE INDEX history_topics_by_trim ON holler.history_topics USING btree ("trim");
CREATE INDEX history_topics_due ON holler.history_topics USING btree (due);
CREATE INDEX jobs_behind ON holler.jobs USING btree (queue, ((place + 0))) WHERE (behind AND (due = 0) AND (holder = 0));
CREATE INDEX jobs_delayed ON holler.jobs USING btree (queue, due, place) WHERE (due > 0);
CREATE INDEX jobs_held ON holler.jobs USING btree (holder, queue, ((place + 0))) WHERE (holder > 0);
CREATE INDEX jobs_keyed ON holler.jobs USING btree (key, queue, ((place + 0))) WHERE (key IS NOT NULL);
CREATE INDEX jobs_moved ON holler.jobs USING btree (lasting_id) WHERE (lasting_id IS NOT NULL);
CREATE INDEX jobs_ready ON holler.jobs USING btree (queue, priority, ((place + 0))) WHERE ((holder = 0) AND (due = 0) AND (NOT behind));
CREATE INDEX key_starts_by_key ON holler.key_starts USING btree (key, queue, place);
CREATE INDEX publish_ids_by_age ON holler.publish_ids USING btree (until);
CREATE INDEX retained_expires_idx ON holler.retained USING btree (expires) WHERE (expires > 0);
CREATE TRIGGER accepted AFTER UPDATE OF emptied ON holler.store FOR EACH ROW WHEN (((old.emptied IS NOT NULL) AND (new.emptied IS NULL))) EXECUTE FUNCTION holler.recount_after_emptying();
CREATE TRIGGER deleted AFTER DELETE ON holler.client_sessions REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_bytes();
CREATE TRIGGER deleted AFTER DELETE ON holler.jobs REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('-1');
CREATE TRIGGER deleted AFTER DELETE ON holler.retained REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_bytes();
CREATE TRIGGER deleted AFTER DELETE ON holler.shared_bodies REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_shared_bytes();
CREATE TRIGGER emptied AFTER DELETE ON holler.bindings REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.bodies REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.catalog_version REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.client_sessions REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.definitions REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_erased REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_rules REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_skips REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_state REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_topics REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.jobs REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.namespaces REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.publish_ids REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.queue_counts REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.queues REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.retained REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.shared_bodies REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER inserted AFTER INSERT ON holler.client_sessions REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_bytes();
CREATE TRIGGER inserted AFTER INSERT ON holler.jobs REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('1');
CREATE TRIGGER inserted AFTER INSERT ON holler.retained REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_bytes();
CREATE TRIGGER inserted AFTER INSERT ON holler.shared_bodies REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_shared_bytes();
CREATE TRIGGER numbered BEFORE INSERT ON holler.catalog_version FOR EACH ROW EXECUTE FUNCTION holler.number_row();
CREATE TRIGGER numbered BEFORE INSERT ON holler.history_state FOR EACH ROW EXECUTE FUNCTION holler.number_row();
CREATE TRIGGER numbered BEFORE INSERT ON holler.schema_version FOR EACH ROW EXECUTE FUNCTION holler.number_row();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.bindings FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.bodies FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.catalog_version FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.client_sessions FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.definitions FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_erased FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_rules FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_skips FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_state FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_topics FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.jobs FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.namespaces FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.publish_ids FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.queue_counts FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.queues FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.retained FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.shared_bodies FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER updated_from AFTER UPDATE ON holler.jobs REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('-1');
CREATE TRIGGER updated_to AFTER UPDATE ON holler.jobs REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('1');
ALTER TABLE ONLY holler.bindings
    ADD CONSTRAINT bindings_queue_fkey FOREIGN KEY (queue) REFERENCES holler.queues(id) ON DELETE CASCADE;
