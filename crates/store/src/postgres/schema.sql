-- What the store makes on first use, with {schema} replaced by its schema. It knows nothing of mail.
--
-- Names and keys are bytes, so they sort the same under every collation and encoding. Each
-- function's name ends with the format's version: a later format locks this one out by dropping them.
--
-- The functions forbid whole-table plans. A plan is cached, and one made while a table was small
-- would otherwise stay in use as the table grows.

CREATE TABLE {schema}.drift_guard_format AS SELECT 2 AS version;

-- `versions` is the random ids of the latest transactions, newest first. The first is "the version".
CREATE TABLE {schema}.mailboxes (
    name bytea PRIMARY KEY, versions bytea NOT NULL, root bytea NOT NULL
) WITH (fillfactor = 70, toast_tuple_target = 8160);

CREATE TABLE {schema}.records (
    mailbox bytea, key bytea, value bytea NOT NULL, PRIMARY KEY (mailbox, key)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE {schema}.labels (
    label bytea, mailbox bytea, PRIMARY KEY (label, mailbox)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX ON {schema}.labels (mailbox);

-- Numbered without gaps, in commit order. The random `id` tells an item from one that got the same
-- number in another store, or after a restore. The first row only marks the start.
CREATE TABLE {schema}.feed (number bigint PRIMARY KEY, id bytea NOT NULL, mailbox bytea, news bytea);
INSERT INTO {schema}.feed VALUES (1, substr(sha256(uuid_send(gen_random_uuid())), 1, 8));

CREATE TABLE {schema}.tokens (name bytea PRIMARY KEY, record bytea NOT NULL);

-- Answers with the mailbox, as part 0. If it is at the version `seen`, that part has no root, and
-- the rows of each range follow. A negative limit counts from the high end. STABLE gives it all
-- one snapshot.
CREATE FUNCTION {schema}.look_2(box bytea, seen bytea, lows bytea[], highs bytea[], limits bigint[])
RETURNS TABLE (part integer, first bytea, second bytea, millis bigint)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    part := 0;
    millis := floor(date_part('epoch', clock_timestamp()) * 1000);
    SELECT versions, CASE WHEN substr(versions, 1, 8) <> seen THEN root END INTO first, second
        FROM {schema}.mailboxes WHERE name = box;
    IF NOT FOUND THEN
        -- Null stands for records that have lost their mailbox.
        PERFORM FROM {schema}.records WHERE mailbox = box ORDER BY key LIMIT 1;
        first := CASE WHEN NOT FOUND THEN ''::bytea END;
    END IF;
    RETURN NEXT;
    IF substr(coalesce(first, ''), 1, 8) <> seen THEN RETURN; END IF;
    FOR i IN 1 .. cardinality(limits) LOOP
        IF limits[i] > 0 THEN
            RETURN QUERY SELECT i, key, value, millis FROM {schema}.records
                WHERE mailbox = box AND key >= lows[i] AND key < highs[i]
                ORDER BY key LIMIT limits[i];
        ELSE
            RETURN QUERY SELECT i, key, value, millis FROM {schema}.records
                WHERE mailbox = box AND key >= lows[i] AND key < highs[i]
                ORDER BY key DESC LIMIT -limits[i];
        END IF;
    END LOOP;
END $$;

-- Keeps other writers from the mailbox until the transaction ends, which the server sees to if the
-- client is silent for `hold_ms`. Senders queue at a gate first, so the agent waits for only one.
CREATE FUNCTION {schema}.lock_2(box bytea, goes_first boolean, wait_ms bigint, hold_ms bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    hash integer := hashtext(encode(box, 'hex'));
    ignored text;
BEGIN
    ignored := set_config('lock_timeout', wait_ms::text, true);
    ignored := set_config('idle_in_transaction_session_timeout', hold_ms::text, true);
    IF NOT goes_first THEN
        ignored := pg_advisory_xact_lock('{schema}.records'::regclass::integer, hash);
    END IF;
    ignored := pg_advisory_xact_lock('{schema}.mailboxes'::regclass::integer, hash);
END $$;

-- Compare and apply. Writes only if the mailbox is at the version `seen`, and the ranges that the
-- caller took to be empty are. A null `new_root` erases the mailbox.
CREATE FUNCTION {schema}.apply_2(
    box bytea, seen bytea, new_id bytea, is_repeat boolean, wait_ms bigint,
    lows bytea[], highs bytea[], new_root bytea, keys bytea[], new_values bytea[],
    new_labels bytea[], new_news bytea, feed_length bigint, channel text,
    OUT status text, OUT history bytea, OUT millis bigint
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    hash integer := hashtext(encode(box, 'hex'));
    ignored text := set_config('lock_timeout', wait_ms::text, true);
    doomed bytea;
    latest bigint;
BEGIN
    status := 'stale';
    history := '';
    millis := floor(date_part('epoch', clock_timestamp()) * 1000);
    IF is_repeat THEN
        -- The request whose reply was lost may still be running.
        ignored := pg_advisory_xact_lock('{schema}.mailboxes'::regclass::integer, hash);
    ELSIF NOT pg_try_advisory_xact_lock('{schema}.mailboxes'::regclass::integer, hash) THEN
        RETURN;
    END IF;
    SELECT versions INTO history FROM {schema}.mailboxes WHERE name = box;
    history := coalesce(history, '');
    IF substr(history, 1, 8) <> seen THEN
        IF position(new_id IN history) > 0 THEN status := 'done'; END IF;
        RETURN;
    END IF;
    FOR i IN 1 .. cardinality(lows) LOOP
        PERFORM FROM {schema}.records WHERE mailbox = box AND key >= lows[i] AND key < highs[i]
            ORDER BY key LIMIT 1;
        IF FOUND THEN
            status := 'misguessed';
            RETURN;
        END IF;
    END LOOP;

    IF new_root IS NULL THEN
        DELETE FROM {schema}.mailboxes WHERE name = box;
        DELETE FROM {schema}.records WHERE mailbox = box;
        DELETE FROM {schema}.labels WHERE mailbox = box;
    ELSE
        UPDATE {schema}.mailboxes SET versions = new_id || substr(history, 1, 8 * 31), root = new_root
            WHERE name = box;
        IF NOT FOUND THEN INSERT INTO {schema}.mailboxes VALUES (box, new_id, new_root); END IF;
        -- The keys past the last value are the ones to delete.
        IF cardinality(new_values) > 0 THEN
            INSERT INTO {schema}.records
                SELECT box, unnest(keys[:cardinality(new_values)]), unnest(new_values)
                ON CONFLICT (mailbox, key) DO UPDATE SET value = excluded.value;
        END IF;
        FOREACH doomed IN ARRAY keys[cardinality(new_values) + 1:] LOOP
            DELETE FROM {schema}.records WHERE mailbox = box AND key = doomed;
        END LOOP;
        IF new_labels IS NOT NULL THEN
            DELETE FROM {schema}.labels WHERE mailbox = box AND label <> ALL (new_labels);
            INSERT INTO {schema}.labels SELECT unnest(new_labels), box ON CONFLICT DO NOTHING;
        END IF;
    END IF;

    IF new_news IS NOT NULL THEN
        -- Held until the commit, so that no item becomes visible before an earlier one.
        ignored := pg_advisory_xact_lock('{schema}.feed'::regclass::integer, 0);
        INSERT INTO {schema}.feed
            SELECT coalesce(max(number), 0) + 1, new_id, box, new_news FROM {schema}.feed
            RETURNING number INTO latest;
        IF latest % 64 = 0 THEN
            DELETE FROM {schema}.feed WHERE number < latest - feed_length;
        END IF;
        -- Any user of the database can listen, so it says nothing more.
        ignored := pg_notify(channel, '');
    END IF;
    status := 'done';
    history := '';
END $$;

-- The item at a place and up to `most` after it; or, if it is gone, the oldest ones. With no place,
-- the newest item.
CREATE FUNCTION {schema}.feed_2(after_number bigint, after_id bytea, most bigint)
RETURNS SETOF {schema}.feed LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF after_number IS NULL THEN
        RETURN QUERY SELECT * FROM {schema}.feed ORDER BY number DESC LIMIT 1;
    ELSE
        RETURN QUERY SELECT * FROM {schema}.feed WHERE number >= coalesce(
            (SELECT number FROM {schema}.feed WHERE number = after_number AND id = after_id), 0
        ) ORDER BY number LIMIT most + 1;
    END IF;
END $$;

CREATE FUNCTION {schema}.names_2(low bytea, most bigint) RETURNS SETOF bytea LANGUAGE sql STABLE AS $$
    SELECT name FROM {schema}.mailboxes WHERE name >= low ORDER BY name LIMIT most
$$;

-- The pairs after one pair and below the label `high`. The time comes even if there are none.
CREATE FUNCTION {schema}.labelled_2(after_label bytea, after_mailbox bytea, high bytea, most bigint)
RETURNS TABLE (label bytea, mailbox bytea, millis bigint) LANGUAGE sql STABLE AS $$
    SELECT page.*, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint
    FROM (SELECT) AS always LEFT JOIN (
        SELECT label, mailbox FROM {schema}.labels
        WHERE (label, mailbox) > (after_label, after_mailbox) AND label < high
        ORDER BY label, mailbox LIMIT most
    ) AS page ON true ORDER BY page.label, page.mailbox
$$;

CREATE FUNCTION {schema}.tokens_2() RETURNS SETOF {schema}.tokens LANGUAGE sql STABLE AS $$
    SELECT * FROM {schema}.tokens
$$;

-- Whether the name now has that record.
CREATE FUNCTION {schema}.add_token_2(new_name bytea, new_record bytea) RETURNS boolean LANGUAGE sql AS $$
    INSERT INTO {schema}.tokens VALUES (new_name, new_record) ON CONFLICT DO NOTHING;
    SELECT EXISTS (SELECT FROM {schema}.tokens WHERE name = new_name AND record = new_record)
$$;

CREATE FUNCTION {schema}.remove_token_2(old_name bytea) RETURNS void LANGUAGE sql AS $$
    DELETE FROM {schema}.tokens WHERE name = old_name
$$;
