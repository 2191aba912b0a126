-- A store of version 3, from `pg_dump --schema=holler --no-owner`, without comments and empty lines.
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
CREATE FUNCTION holler.check_store(expected_epoch bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  IF NOT EXISTS (SELECT FROM store WHERE epoch = expected_epoch AND written_by = xmin) THEN
    RAISE 'the store was emptied, replaced or restored';
  END IF;
END $$;
CREATE FUNCTION holler.clear_leftovers(most bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
  dropped bigint := (SELECT queue FROM tallies WHERE NOT EXISTS (SELECT FROM queues WHERE id = queue)
                     GROUP BY queue HAVING sum(jobs) > 0 LIMIT 1);
  stale tid[];
BEGIN
  IF dropped IS NOT NULL THEN
    PERFORM take_turn();
    RETURN take_out(dropped, ARRAY(SELECT ctid FROM jobs WHERE queue = dropped ORDER BY place
                                   LIMIT most FOR UPDATE SKIP LOCKED), 0, '', 0) > 0;
  END IF;
  stale := ARRAY(SELECT ctid FROM tallies WHERE writer <> 0 AND
    (writer NOT IN (SELECT pid FROM brokers) OR NOT EXISTS (SELECT FROM queues WHERE id = queue))
    LIMIT most);
  IF cardinality(stale) > 0 THEN
    PERFORM take_turn();
    WITH gone AS (DELETE FROM tallies WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM tallies WHERE ctid = ANY (stale) FOR UPDATE SKIP LOCKED)) RETURNING *)
    INSERT INTO tallies AS t
    SELECT queue, 0, sum(jobs), sum(delayed), sum(held), sum(size), sum(weight)
    FROM gone GROUP BY queue
    ON CONFLICT (queue, writer) DO UPDATE SET jobs = t.jobs + excluded.jobs,
      delayed = t.delayed + excluded.delayed, held = t.held + excluded.held,
      size = t.size + excluded.size, weight = t.weight + excluded.weight;
    DELETE FROM tallies WHERE writer = 0 AND (jobs, delayed, held, size, weight) = (0, 0, 0, 0, 0);
  END IF;
  RETURN false;
END $$;
CREATE FUNCTION holler.count_jobs() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'holler'
    AS $$
DECLARE sign integer := TG_ARGV[0];
BEGIN
  INSERT INTO tallies AS t
  SELECT queue, pg_backend_pid(), sign * count(*), sign * count(*) FILTER (WHERE due > 0),
         sign * count(*) FILTER (WHERE holder > 0), sign * sum(size), sign * sum(weight)
  FROM changed GROUP BY queue
  ON CONFLICT (queue, writer) DO UPDATE SET jobs = t.jobs + excluded.jobs,
    delayed = t.delayed + excluded.delayed, held = t.held + excluded.held,
    size = t.size + excluded.size, weight = t.weight + excluded.weight;
  RETURN NULL;
END $$;
CREATE FUNCTION holler.end_delays(q bigint, now bigint, most bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE ended bigint := 0;
BEGIN
  IF (SELECT * FROM first_due(q)) <= now THEN
    PERFORM take_turn();
    UPDATE jobs SET due = 0 WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM jobs WHERE queue = q AND due > 0 AND due <= now ORDER BY due LIMIT most));
    GET DIAGNOSTICS ended = ROW_COUNT;
  END IF;
  RETURN ended;
END $$;
CREATE FUNCTION holler.end_holds(most bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  broker bigint := 0;
  freed bigint;
BEGIN
  LOOP
    broker := (SELECT holder FROM jobs WHERE holder > 0 AND holder > broker ORDER BY holder LIMIT 1);
    IF broker IS NULL THEN RETURN 0; END IF;
    CONTINUE WHEN EXISTS (SELECT FROM brokers WHERE id = broker);
    PERFORM take_turn();
    UPDATE jobs SET holder = 0 WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM jobs WHERE holder > 0 AND holder = broker
      LIMIT most FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS freed = ROW_COUNT;
    IF freed > 0 THEN RETURN freed; END IF;
  END LOOP;
END $$;
CREATE FUNCTION holler.expire(q bigint, cutoff bigint, target bigint, why bytea, now bigint, most bigint, OUT moved bigint, OUT oldest bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE ids tid[];
BEGIN
  moved := 0;
  oldest := (SELECT joined FROM jobs WHERE queue = q AND holder = 0 ORDER BY place LIMIT 1);
  IF oldest <= cutoff THEN
    ids := lock_unheld(q, nextval('places'), most);
    ids := ARRAY(SELECT ctid FROM jobs WHERE ctid = ANY (ids) AND joined <= cutoff);
    moved := take_out(q, ids, target, why, now);
    oldest := (SELECT joined FROM jobs WHERE queue = q AND holder = 0 ORDER BY place LIMIT 1);
    -- Another broker is claiming it.
    IF moved = 0 AND oldest <= cutoff THEN oldest := cutoff + 50; END IF;
  END IF;
END $$;
CREATE FUNCTION holler.first_due(q bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$SELECT due FROM jobs WHERE queue = q AND due > 0 ORDER BY due LIMIT 1$$;
CREATE FUNCTION holler.first_of_key(q bigint, k bytea) RETURNS SETOF tid
    LANGUAGE sql STABLE
    AS $$
  SELECT ctid FROM (
    SELECT ctid, key, queue FROM jobs WHERE key IS NOT NULL AND (key, queue) >= (k, q)
    ORDER BY key, queue, place LIMIT 1) next_in_index
  WHERE key = k AND queue = q $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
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
    due bigint
)
WITH (fillfactor='70');
CREATE FUNCTION holler.history_added(t holler.history_topics, up_to bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$ BEGIN
  IF t.last_seq <= up_to THEN RETURN t.added; END IF;
  RETURN coalesce((
    SELECT ordinal - 1 FROM history WHERE (topic, seq) > (t.name, up_to) AND topic <= t.name
    ORDER BY topic, seq LIMIT 1), t.added);
END $$;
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
CREATE FUNCTION holler.lock_unheld(q bigint, before bigint, most bigint) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM take_turn();
  RETURN ARRAY(SELECT ctid FROM jobs WHERE queue = q AND place < before AND holder = 0
               ORDER BY place LIMIT most FOR UPDATE SKIP LOCKED);
END $$;
CREATE FUNCTION holler.mark_commit(own_writer bigint, own_number bigint, must_wait boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN
  IF NOT must_wait AND pg_current_xact_id_if_assigned() IS NULL THEN RETURN; END IF;
  UPDATE last_commits SET number = own_number, written = clock_timestamp() WHERE writer = own_writer;
  IF NOT FOUND THEN INSERT INTO last_commits VALUES (own_writer, own_number, clock_timestamp()); END IF;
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
    -- A broker from before this step does not set holler.is_broker.
    is_emptied := is_emptied AND EXISTS (SELECT FROM gone)
      AND NOT EXISTS (SELECT FROM brokers WHERE pid = pg_backend_pid());
  END IF;
  IF NOT is_emptied THEN RETURN NULL; END IF;
  -- So that the store is sound if the operator chooses to go on with it.
  IF TG_TABLE_NAME = 'jobs' THEN
    DELETE FROM tallies;
    DELETE FROM bodies;
  ELSIF TG_TABLE_NAME = 'history' THEN
    DELETE FROM history_topics;
    UPDATE history_state SET bytes = 0;
  END IF;
  DELETE FROM publish_ids;  -- Or a lost message that is sent again would pass for a repeat.
  -- The name of a table that the store cannot do without stays.
  UPDATE store SET emptied = TG_TABLE_NAME, written_by = NULL
  WHERE emptied IS NULL OR emptied IN ('jobs', 'history', 'publish_ids');
  RETURN NULL;
END $$;
CREATE FUNCTION holler.number_row() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
  EXECUTE format('SELECT coalesce(max(row_id), 0) + 1 FROM %s', TG_RELID::regclass) INTO NEW.row_id;
  RETURN NEW;
END $$;
CREATE FUNCTION holler.promote(q bigint, keys bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  UPDATE jobs SET behind = false WHERE behind AND ctid = ANY (ARRAY(
    SELECT id FROM unnest(keys) k, first_of_key(q, k) id));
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
CREATE FUNCTION holler.take_out(q bigint, ids tid[], target bigint, why bytea, now bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  keys bytea[] := (SELECT array_agg(DISTINCT key) FILTER (WHERE key IS NOT NULL)
                   FROM jobs WHERE ctid = ANY (ids));
BEGIN
  IF keys IS NOT NULL THEN PERFORM take_turn(); END IF;
  IF target = 0 THEN
    WITH gone AS (DELETE FROM jobs WHERE ctid = ANY (ids) RETURNING body)
    DELETE FROM bodies WHERE id = ANY (ARRAY(SELECT body FROM gone WHERE body IS NOT NULL));
  ELSE
    WITH gone AS (DELETE FROM jobs WHERE ctid = ANY (ids) RETURNING *)
    INSERT INTO jobs
    SELECT target, nextval('places'), now, 0, 0, 0, size, weight, priority, key IS NOT NULL, body,
           key, why, record
    FROM (SELECT * FROM gone ORDER BY place) in_order;
    IF keys IS NOT NULL THEN PERFORM promote(target, keys); END IF;
  END IF;
  IF keys IS NOT NULL THEN PERFORM promote(q, keys); END IF;
  RETURN cardinality(ids);
END $$;
CREATE FUNCTION holler.take_turn() RETURNS void
    LANGUAGE sql
    AS $$SELECT pg_advisory_xact_lock(1215261810, 1)$$;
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
CREATE UNLOGGED TABLE holler.brokers (
    id bigint NOT NULL,
    pid integer NOT NULL,
    started timestamp with time zone NOT NULL,
    seen timestamp with time zone NOT NULL,
    lease interval NOT NULL,
    knows bigint NOT NULL
);
CREATE TABLE holler.catalog_version (
    version bigint NOT NULL,
    row_id integer DEFAULT 1 NOT NULL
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
    value bytea NOT NULL
);
CREATE TABLE holler.history (
    seq bigint NOT NULL,
    ordinal bigint NOT NULL,
    "time" bigint NOT NULL,
    origin bigint NOT NULL,
    topic bytea NOT NULL,
    note bytea NOT NULL,
    record bytea NOT NULL
);
CREATE TABLE holler.history_erased (
    bucket bigint NOT NULL,
    last_seq bigint NOT NULL
);
CREATE TABLE holler.history_rules (
    pattern bytea NOT NULL,
    count bigint NOT NULL,
    age bigint NOT NULL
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
    row_id integer DEFAULT 1 NOT NULL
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
    record bytea
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false', vacuum_index_cleanup='on');
CREATE TABLE holler.last_commits (
    writer bigint NOT NULL,
    number bigint NOT NULL,
    written timestamp with time zone NOT NULL
)
WITH (fillfactor='50');
CREATE SEQUENCE holler.places
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE holler.publish_ids (
    id bytea NOT NULL,
    until bigint NOT NULL
);
CREATE TABLE holler.queues (
    id bigint NOT NULL,
    name bytea NOT NULL,
    attempts bigint NOT NULL,
    backoff bigint NOT NULL,
    deadline bigint NOT NULL,
    max bigint NOT NULL,
    ttl bigint NOT NULL,
    weighed boolean NOT NULL,
    dead_letters bigint NOT NULL
);
ALTER TABLE holler.queues ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME holler.queues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE holler.schema_version (
    version bigint NOT NULL,
    row_id integer DEFAULT 1 NOT NULL
);
CREATE TABLE holler.store (
    id bigint NOT NULL,
    epoch bigint NOT NULL,
    server_start timestamp with time zone,
    timeline text,
    system_id text,
    written_by xid,
    emptied text
);
CREATE TABLE holler.tallies (
    queue bigint NOT NULL,
    writer integer NOT NULL,
    jobs bigint NOT NULL,
    delayed bigint NOT NULL,
    held bigint NOT NULL,
    size bigint NOT NULL,
    weight bigint NOT NULL
)
WITH (fillfactor='30', vacuum_truncate='false');
COPY holler.bindings (queue, pattern) FROM stdin;
2	\\x6a6f62732e2a
3	\\x626f756e64
\.
COPY holler.bodies (id, record) FROM stdin;
1	\\x066a6f62732e62c00c78787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878000029b226da060d95ae
\.
COPY holler.brokers (id, pid, started, seen, lease, knows) FROM stdin;
\.
COPY holler.catalog_version (version, row_id) FROM stdin;
1798748905265099	1
\.
COPY holler.damaged (id, origin, record) FROM stdin;
\.
COPY holler.definitions (digest, key, value) FROM stdin;
\\x8cce9a62a9bfe12c35e72dbbd745cecc12ee0dd7eb2633f21038f4564b0f9617	\\x71706c61696e	\\x010100000000000000000000000000
\.
COPY holler.history (seq, ordinal, "time", origin, topic, note, record) FROM stdin;
1	1	1798746054470	4845503483617303275	\\x74	\\x800200000000	\\x0174077472696d6d65640000fe65300f60a128bd
2	2	1798746054473	4845503483617303275	\\x74	\\x800200000000	\\x0174056f6c646572000008d6eebbec397408
3	3	1798746054474	4845503483617303275	\\x74	\\x800200000000	\\x0174056e657765720a040003756e69746375700015c8e2b6d2ea419d
\.
COPY holler.history_erased (bucket, last_seq) FROM stdin;
\.
COPY holler.history_rules (pattern, count, age) FROM stdin;
\\x74	2	0
\.
COPY holler.history_skips (landed, left_at, has_lost) FROM stdin;
1798748905265099	3	t
\.
COPY holler.history_state (newest, bytes, rules_version, sweep, row_id) FROM stdin;
1798748905265099	666	1	\N	1
\.
COPY holler.history_topics (name, added, first_seq, last_seq, dropped, dropped_seq, dropped_time, dropped_at, freed, "trim", due) FROM stdin;
\\x74	3	1	3	0	0	0	0	0	0	1798746084470
\.
COPY holler.jobs (queue, place, joined, due, holder, attempts, size, weight, priority, behind, body, key, reason, record) FROM stdin;
1	2	1798746054489	0	0	0	10	4	0	f	\N	\N	\\x617474656d707473	\\x066a6f62732e610464656164000080d9ef0ba6b30b86
2	3	1798746054491	0	0	0	11	5	0	f	\N	\\x6b	\\x	\\x066a6f62732e610566697273740000584532f75df4d7e2
2	4	1798746054493	0	0	0	12	6	0	t	\N	\\x6b	\\x	\\x066a6f62732e61067365636f6e64000068d0b33e310b662b
2	5	1798746054494	0	0	0	1606	1600	0	f	1	\N	\\x	\N
2	6	1798746054495	0	0	0	12	6	9	f	\N	\N	\\x	\\x066a6f62732e6206757267656e7400007a8716b9cad23750
3	7	1798746054522	0	0	0	27	6	0	f	\N	\N	\\x	\\x05626f756e6406726f75746564000009616d712e746f70696305626f756e6402000000000031639c9dc3566e84
\.
COPY holler.last_commits (writer, number, written) FROM stdin;
4781859042517586069	2	2026-12-31 20:28:25.285126+00
\.
COPY holler.publish_ids (id, until) FROM stdin;
\\x0a6a6f62732e610a31	1798746654491
\.
COPY holler.queues (id, name, attempts, backoff, deadline, max, ttl, weighed, dead_letters) FROM stdin;
1	\\x712e64656164	0	1000	1800000	0	0	f	0
2	\\x71	1	1000	1800000	0	0	f	1
3	\\x706c61696e	0	0	0	0	0	f	0
\.
COPY holler.schema_version (version, row_id) FROM stdin;
3	1
\.
COPY holler.store (id, epoch, server_start, timeline, system_id, written_by, emptied) FROM stdin;
-6013289931063669785	1798748905265099	2026-12-31 20:28:24.896251+00	00000001	7725567712790543149	814	\N
\.
COPY holler.tallies (queue, writer, jobs, delayed, held, size, weight) FROM stdin;
1	24182	1	0	0	10	4
2	24182	4	0	0	1641	1617
3	24182	1	0	0	27	6
\.
SELECT pg_catalog.setval('holler.bodies_id_seq', 1, true);
SELECT pg_catalog.setval('holler.broker_ids', 1798748905265100, true);
SELECT pg_catalog.setval('holler.damaged_id_seq', 1, false);
SELECT pg_catalog.setval('holler.history_trims', 1, false);
SELECT pg_catalog.setval('holler.places', 1798748905265099, true);
SELECT pg_catalog.setval('holler.queues_id_seq', 1798748905265099, true);
ALTER TABLE ONLY holler.bindings
    ADD CONSTRAINT bindings_pkey PRIMARY KEY (queue, pattern);
ALTER TABLE ONLY holler.bodies
    ADD CONSTRAINT bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.brokers
    ADD CONSTRAINT brokers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.catalog_version
    ADD CONSTRAINT catalog_version_pkey PRIMARY KEY (row_id);
ALTER TABLE ONLY holler.damaged
    ADD CONSTRAINT damaged_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY holler.history_erased
    ADD CONSTRAINT history_erased_pkey PRIMARY KEY (bucket);
ALTER TABLE ONLY holler.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY holler.history_rules
    ADD CONSTRAINT history_rules_pkey PRIMARY KEY (pattern);
ALTER TABLE ONLY holler.history_skips
    ADD CONSTRAINT history_skips_pkey PRIMARY KEY (landed);
ALTER TABLE ONLY holler.history_state
    ADD CONSTRAINT history_state_pkey PRIMARY KEY (row_id);
ALTER TABLE ONLY holler.history_topics
    ADD CONSTRAINT history_topics_pkey PRIMARY KEY (name);
ALTER TABLE ONLY holler.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (queue, place);
ALTER TABLE ONLY holler.last_commits
    ADD CONSTRAINT last_commits_pkey PRIMARY KEY (writer);
ALTER TABLE ONLY holler.publish_ids
    ADD CONSTRAINT publish_ids_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.queues
    ADD CONSTRAINT queues_name_key UNIQUE (name);
ALTER TABLE ONLY holler.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.schema_version
    ADD CONSTRAINT schema_version_pkey PRIMARY KEY (row_id);
ALTER TABLE ONLY holler.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (queue, writer);
CREATE INDEX history_by_ordinal ON holler.history USING btree (topic, ordinal);
CREATE INDEX history_by_topic ON holler.history USING btree (topic, seq);
CREATE INDEX history_topics_by_trim ON holler.history_topics USING btree ("trim");
CREATE INDEX history_topics_due ON holler.history_topics USING btree (due);
CREATE INDEX jobs_delayed ON holler.jobs USING btree (queue, due) WHERE (due > 0);
CREATE INDEX jobs_held ON holler.jobs USING btree (holder) WHERE (holder > 0);
CREATE INDEX jobs_keyed ON holler.jobs USING btree (key, queue, place) WHERE (key IS NOT NULL);
CREATE INDEX jobs_ready ON holler.jobs USING btree (queue, priority DESC, place) WHERE ((holder = 0) AND (due = 0) AND (NOT behind));
CREATE INDEX publish_ids_by_age ON holler.publish_ids USING btree (until);
CREATE TRIGGER deleted AFTER DELETE ON holler.jobs REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('-1');
CREATE TRIGGER emptied AFTER DELETE ON holler.bindings REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.bodies REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.catalog_version REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.definitions REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_erased REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_rules REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_skips REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_state REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.history_topics REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.jobs REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.publish_ids REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.queues REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER emptied AFTER DELETE ON holler.tallies REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('holler.is_broker'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER inserted AFTER INSERT ON holler.jobs REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('1');
CREATE TRIGGER numbered BEFORE INSERT ON holler.catalog_version FOR EACH ROW EXECUTE FUNCTION holler.number_row();
CREATE TRIGGER numbered BEFORE INSERT ON holler.history_state FOR EACH ROW EXECUTE FUNCTION holler.number_row();
CREATE TRIGGER numbered BEFORE INSERT ON holler.schema_version FOR EACH ROW EXECUTE FUNCTION holler.number_row();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.bindings FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.bodies FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.catalog_version FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.definitions FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_erased FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_rules FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_skips FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_state FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.history_topics FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.jobs FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.publish_ids FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.queues FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER truncated AFTER TRUNCATE ON holler.tallies FOR EACH STATEMENT EXECUTE FUNCTION holler.note_emptied();
CREATE TRIGGER updated_from AFTER UPDATE ON holler.jobs REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('-1');
CREATE TRIGGER updated_to AFTER UPDATE ON holler.jobs REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('1');
ALTER TABLE ONLY holler.bindings
    ADD CONSTRAINT bindings_queue_fkey FOREIGN KEY (queue) REFERENCES holler.queues(id) ON DELETE CASCADE;
