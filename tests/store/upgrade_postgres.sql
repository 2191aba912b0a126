-- A store that version 0.1.0 wrote; see upgrade_test.py. It never changes.
-- +INFO *.# waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
-- +INFO 100% waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
-- +INFO a%20b waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
-- +INFO all waiting=0 delayed=0 held=0 consumers=0 backoff=3s deadline=4m attempts=7 max=50 ttl=5h takes all.#
-- +INFO all.dead waiting=0 delayed=0 held=0 consumers=0 backoff=3s deadline=4m
-- +INFO buries waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=1
-- +INFO café waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
-- +INFO careful waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO classic waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO defaults waiting=1 delayed=0 held=0 consumers=0 backoff=1s deadline=30m attempts=15 takes jobs.* more
-- +INFO defaults.dead waiting=0 delayed=0 held=0 consumers=0 backoff=1s deadline=30m
-- +INFO drops waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=2
-- +INFO graveyard waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO lazy waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none takes jobs.#
-- +INFO limited waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none attempts=1
-- +INFO line%0Abreak waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
-- +INFO nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
-- +INFO no-wait waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO own.dead waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
-- +INFO plain waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO quorum waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO ranked waiting=2 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO rejects waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none
-- +INFO short waiting=2 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=2
-- +INFO small waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=2h attempts=1 max=3 takes small
-- +INFO small.dead waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=2h
-- +INFO ttl waiting=0 delayed=0 held=0 consumers=0 backoff=0ms deadline=none ttl=1d
-- +INFO zero​width waiting=1 delayed=0 held=0 consumers=0 backoff=0ms deadline=none max=9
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
CREATE FUNCTION holler.new_body(bytea) RETURNS bigint
    LANGUAGE sql
    AS $_$INSERT INTO bodies (record) VALUES ($1) RETURNING id$_$;
CREATE FUNCTION holler.promote(q bigint, keys bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  UPDATE jobs SET behind = false WHERE behind AND ctid = ANY (ARRAY(
    SELECT id FROM unnest(keys) k, first_of_key(q, k) id));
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
    version bigint NOT NULL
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
    digest bytea GENERATED ALWAYS AS (sha256(key)) STORED NOT NULL,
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
    left_at bigint NOT NULL
);
CREATE TABLE holler.history_state (
    newest bigint NOT NULL,
    bytes bigint NOT NULL,
    rules_version bigint NOT NULL,
    sweep bytea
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
    version bigint NOT NULL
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
2	\\x6d6f7265
4	\\x736d616c6c
6	\\x616c6c2e23
10	\\x6a6f62732e23
\.
COPY holler.bodies (id, record) FROM stdin;
\.
COPY holler.brokers (id, pid, started, seen, lease, knows) FROM stdin;
1	25429	2027-01-01 03:16:21.635121+00	2027-01-01 03:16:21.93372+00	00:00:08	33
\.
COPY holler.catalog_version (version) FROM stdin;
33
\.
COPY holler.damaged (id, origin, record) FROM stdin;
\.
COPY holler.definitions (key, value) FROM stdin;
\\x71706c61696e	\\x010100000000000000000000000000
\\x71677261766579617264	\\x010100000000000000000000000000
\\x71636c6173736963	\\x010100000000000000000000000000
\\x716c617a79	\\x0101000000000000000000000005206c617a7900
\\x7171756f72756d	\\x010100000000000000000000000671756f72756d00
\\x7174746c	\\x010100000180b8992900000000000000000000
\\x716e6f2d77616974	\\x0101000001000001000000000000000000
\\x7173686f7274	\\x01010000000001020000000000000000
\\x7164726f7073	\\x010100000000010200010001000000000000
\\x7172656a65637473	\\x0101000000000001080101000000000000
\\x71627572696573	\\x01010000000001010001020103646c7801046469656400000000
\\x7172616e6b6564	\\x010100000000000000000001c801000000
\\x716c696d69746564	\\x0101000000000000000103646c780104646965640001000671756f72756d00
\\x716361726566756c	\\x010100000000000001010103646c7801046469656400000b71756f72756d206c617a7900
\\x71612062	\\x01010000000001090000000000000000
\\x7131303025	\\x01010000000001090000000000000000
\\x71636166c3a9	\\x01010000000001090000000000000000
\\x717a65726fe2808b7769647468	\\x01010000000001090000000000000000
\\x716c696e650a627265616b	\\x01010000000001090000000000000000
\\x712a2e23	\\x01010000000001090000000000000000
\\x716f776e2e64656164	\\x01010000000001090000000000000000
\\x716e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e	\\x01010000000001090000000000000000
\\x65646c78	\\x010001000000
\\x6562792d686561646572	\\x010301000000
\\x6203646c7809677261766579617264000464696564	\\x01
\\x620962792d6865616465720561253230620003612062046b696e6401036f646407782d6d617463680103616c6c	\\x01
\.
COPY holler.history (seq, ordinal, "time", origin, topic, note, record) FROM stdin;
1	1	1798773381934	6951281771407165267	\\x6b657074	\\x800200000000	\\x046b6570740131000043bf1c6e2c37aab2
2	2	1798773381938	6951281771407165267	\\x6b657074	\\x800200000000	\\x046b65707401320000b786a1e508655a1c
\.
COPY holler.history_erased (bucket, last_seq) FROM stdin;
\.
COPY holler.history_rules (pattern, count, age) FROM stdin;
\\x6b657074	1000	0
\.
COPY holler.history_skips (landed, left_at) FROM stdin;
\.
COPY holler.history_state (newest, bytes, rules_version, sweep) FROM stdin;
2	434	1	\N
\.
COPY holler.history_topics (name, added, first_seq, last_seq, dropped, dropped_seq, dropped_time, dropped_at, freed, "trim", due) FROM stdin;
\\x6b657074	2	1	2	0	0	0	0	0	0	1798773411934
\.
COPY holler.jobs (queue, place, joined, due, holder, attempts, size, weight, priority, behind, body, key, reason, record) FROM stdin;
21	1	1798773381888	0	0	0	13	3	0	f	\N	\N	\\x	\\x056125323062036f646400000003612062020000000000e080cff4d52bff14
22	2	1798773381894	0	0	0	13	3	0	f	\N	\N	\\x	\\x0431303025036f64640000000431303025020000000000d47b040678ab0a7c
23	3	1798773381898	0	0	0	15	3	0	f	\N	\N	\\x	\\x05636166c3a9036f646400000005636166c3a9020000000000cabba49c6aff8df3
24	4	1798773381900	0	0	0	29	3	0	f	\N	\N	\\x	\\x0c7a65726fe2808b7769647468036f64640000000c7a65726fe2808b7769647468020000000000c1675c72c278fc52
25	5	1798773381904	0	0	0	27	3	0	f	\N	\N	\\x	\\x0c6c696e65253041627265616b036f64640000000a6c696e650a627265616b020000000000cf3692cc76efdcd2
26	6	1798773381912	0	0	0	15	3	0	f	\N	\N	\\x	\\x072532412e253233036f6464000000032a2e2302000000000054908fb5816583f9
27	7	1798773381916	0	0	0	21	3	0	f	\N	\N	\\x	\\x086f776e2e64656164036f6464000000086f776e2e646561640200000000004fcceffacf389266
28	8	1798773381917	0	0	0	515	3	0	f	\N	\N	\\x	\\xff016e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e036f6464000000ff016e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e020000000000239815ba93da79c6
14	9	1798773381920	0	0	0	13	1	0	f	\N	\N	\\x	\\x0573686f727401310000000573686f7274020000000000db50fcca58efcc95
14	10	1798773381922	0	0	0	13	1	0	f	\N	\N	\\x	\\x0573686f727401320000000573686f72740200000000002132875f04381510
16	11	1798773381923	0	0	0	21	5	0	f	\N	\N	\\x	\\x0772656a656374730531323334350000000772656a65637473020000000000d8b937517bf9879e
18	12	1798773381925	0	0	0	18	3	10	f	\N	\N	\\x	\\x0672616e6b6564036c6f770000000672616e6b65640308000a000a009614bfdeb8e64b63
18	13	1798773381926	0	0	0	19	4	200	f	\N	\N	\\x	\\x0672616e6b656404686967680000000672616e6b6564030800c800c80100e0cb03b294c3e10b
17	14	1798773381927	0	0	0	20	6	0	f	\N	\N	\\x	\\x066275726965730662757269657300000006627572696573020000000000d8d9c37a5028dbaf
19	15	1798773381928	0	0	0	23	7	0	f	\N	\N	\\x	\\x076c696d69746564076c696d69746564000000076c696d69746564020000000000141a9da213c7a95e
20	16	1798773381929	0	0	0	23	7	0	f	\N	\N	\\x	\\x076361726566756c076361726566756c000000076361726566756c020000000000b91a67fd5d8c35a5
2	17	1798773381940	0	0	0	9	3	0	f	\N	\N	\\x	\\x066a6f62732e61036f6c64000055d4a9c0cad6c467
10	18	1798773381940	0	0	0	9	3	0	f	\N	\N	\\x	\\x066a6f62732e61036f6c64000055d4a9c0cad6c467
3	20	1798773381954	0	0	0	11	6	0	f	\N	\N	\\x617474656d707473	\\x05736d616c6c066661696c656400007e511c281bc8cc5e
\.
COPY holler.publish_ids (id, until) FROM stdin;
\\x0a6a6f62732e610a6f6e6365	1798773981940
\.
COPY holler.queues (id, name, attempts, backoff, deadline, max, ttl, weighed, dead_letters) FROM stdin;
1	\\x64656661756c74732e64656164	0	1000	1800000	0	0	f	0
2	\\x64656661756c7473	15	1000	1800000	0	0	f	1
3	\\x736d616c6c2e64656164	0	0	7200000	0	0	f	0
4	\\x736d616c6c	1	0	7200000	3	0	f	3
5	\\x616c6c2e64656164	0	3000	240000	0	0	f	0
6	\\x616c6c	7	3000	240000	50	18000000	f	5
7	\\x706c61696e	0	0	0	0	0	f	0
8	\\x677261766579617264	0	0	0	0	0	f	0
9	\\x636c6173736963	0	0	0	0	0	f	0
10	\\x6c617a79	0	0	0	0	0	f	0
11	\\x71756f72756d	0	0	0	0	0	f	0
12	\\x74746c	0	0	0	0	0	f	0
13	\\x6e6f2d77616974	0	0	0	0	0	f	0
14	\\x73686f7274	0	0	0	0	0	f	0
15	\\x64726f7073	0	0	0	0	0	f	0
16	\\x72656a65637473	0	0	0	0	0	t	0
17	\\x627572696573	0	0	0	0	0	f	0
18	\\x72616e6b6564	0	0	0	0	0	f	0
19	\\x6c696d69746564	1	0	0	0	0	f	0
20	\\x6361726566756c	0	0	0	0	0	f	0
21	\\x6125323062	0	0	0	0	0	f	0
22	\\x31303025	0	0	0	0	0	f	0
23	\\x636166c3a9	0	0	0	0	0	f	0
24	\\x7a65726fe2808b7769647468	0	0	0	0	0	f	0
25	\\x6c696e65253041627265616b	0	0	0	0	0	f	0
26	\\x2a2e23	0	0	0	0	0	f	0
27	\\x6f776e2e64656164	0	0	0	0	0	f	0
28	\\x6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e	0	0	0	0	0	f	0
\.
COPY holler.schema_version (version) FROM stdin;
1
\.
COPY holler.tallies (queue, writer, jobs, delayed, held, size, weight) FROM stdin;
21	25429	1	0	0	13	3
22	25429	1	0	0	13	3
23	25429	1	0	0	15	3
24	25429	1	0	0	29	3
25	25429	1	0	0	27	3
26	25429	1	0	0	15	3
27	25429	1	0	0	21	3
28	25429	1	0	0	515	3
14	25429	2	0	0	26	2
16	25429	1	0	0	21	5
18	25429	2	0	0	37	7
17	25429	1	0	0	20	6
19	25429	1	0	0	23	7
20	25429	1	0	0	23	7
10	25429	1	0	0	9	3
2	25429	1	0	0	9	3
4	25429	0	0	0	0	0
3	25429	1	0	0	11	6
\.
SELECT pg_catalog.setval('holler.bodies_id_seq', 1, false);
SELECT pg_catalog.setval('holler.broker_ids', 1, true);
SELECT pg_catalog.setval('holler.damaged_id_seq', 1, false);
SELECT pg_catalog.setval('holler.history_trims', 1, false);
SELECT pg_catalog.setval('holler.places', 20, true);
SELECT pg_catalog.setval('holler.queues_id_seq', 28, true);
ALTER TABLE ONLY holler.bindings
    ADD CONSTRAINT bindings_pkey PRIMARY KEY (queue, pattern);
ALTER TABLE ONLY holler.bodies
    ADD CONSTRAINT bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.brokers
    ADD CONSTRAINT brokers_pkey PRIMARY KEY (id);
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
ALTER TABLE ONLY holler.history_topics
    ADD CONSTRAINT history_topics_pkey PRIMARY KEY (name);
ALTER TABLE ONLY holler.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (queue, place);
ALTER TABLE ONLY holler.publish_ids
    ADD CONSTRAINT publish_ids_pkey PRIMARY KEY (id);
ALTER TABLE ONLY holler.queues
    ADD CONSTRAINT queues_name_key UNIQUE (name);
ALTER TABLE ONLY holler.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (id);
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
CREATE TRIGGER inserted AFTER INSERT ON holler.jobs REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('1');
CREATE TRIGGER updated_from AFTER UPDATE ON holler.jobs REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('-1');
CREATE TRIGGER updated_to AFTER UPDATE ON holler.jobs REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION holler.count_jobs('1');
ALTER TABLE ONLY holler.bindings
    ADD CONSTRAINT bindings_queue_fkey FOREIGN KEY (queue) REFERENCES holler.queues(id) ON DELETE CASCADE;
