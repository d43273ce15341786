-- {warden} stands for the schema of scan_jobs. No foreign key points at that table, since one would
-- put triggers on it.

CREATE TABLE {warden}.sandbox_results (
    job_id uuid PRIMARY KEY,
    result jsonb NOT NULL,
    -- What the result's own format has no room for.
    note text,
    worker text,
    reused_from uuid,
    -- Only a complete first-hand result has one.
    reuse_key bytea,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX sandbox_results_reuse ON {warden}.sandbox_results (reuse_key) WHERE reuse_key IS NOT NULL;

-- The oldest open jobs. Claims search this, because scan_jobs may have no index but its key.
CREATE TABLE quaranta.leases (
    job_id uuid PRIMARY KEY,
    queued_at timestamptz NOT NULL,
    free_at timestamptz NOT NULL DEFAULT '-infinity',
    token uuid,
    term interval,
    worker text
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX leases_in_turn ON quaranta.leases (queued_at);

-- One row: when scan_jobs may next be searched.
CREATE TABLE quaranta.intake (due_at timestamptz NOT NULL);
INSERT INTO quaranta.intake VALUES ('-infinity');

-- Brings open jobs into leases. One caller at a time does it, for at most a tenth of the time.
CREATE FUNCTION quaranta.gather() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on SET enable_sort = on AS $$
DECLARE
    began timestamptz := clock_timestamp();
    gathered boolean;
BEGIN
    PERFORM FROM quaranta.intake WHERE due_at <= began FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO quaranta.leases (job_id, queued_at)
    SELECT j.id, coalesce(j.created_at, began) FROM {warden}.scan_jobs j
    WHERE j.kind = 'sandbox' AND j.status IN ('queued', 'running') AND j.id IS NOT NULL
        AND NOT EXISTS (SELECT FROM quaranta.leases l WHERE l.job_id = j.id)
    ORDER BY j.created_at LIMIT 10000
    ON CONFLICT DO NOTHING;
    gathered := FOUND;
    UPDATE quaranta.intake SET due_at = clock_timestamp() + 9 * (clock_timestamp() - began);
    RETURN gathered;
END $$;

-- Locks the job, if the token is its current one and Warden has not ended it.
CREATE FUNCTION quaranta.held(job uuid, lease uuid) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM FROM quaranta.leases WHERE job_id = job AND token = lease FOR UPDATE;
    IF FOUND THEN
        PERFORM FROM {warden}.scan_jobs WHERE id = job AND kind = 'sandbox' AND status = 'running'
        FOR NO KEY UPDATE;
    END IF;
    RETURN FOUND;
END $$;

-- Ties a worker's key to the digest or the package that the job itself names, so that a worker can
-- speak only for what it was given.
CREATE FUNCTION quaranta.reuse_key(job uuid, key text) RETURNS bytea
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        SELECT sha256(sha256(convert_to(key, 'UTF8')) || convert_to(coalesce(
            lower(payload->>'sha256'),
            substring(payload->>'source' FROM '^(?:npm:@?[^@]+|pypi:[A-Za-z0-9._-]+)'),
            payload->>'source'), 'UTF8'))
        FROM {warden}.scan_jobs WHERE id = job);
END $$;

CREATE FUNCTION quaranta.store(
    job uuid, outcome text, findings jsonb, reason text, remark text, key bytea, origin uuid
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    holder text;
BEGIN
    DELETE FROM quaranta.leases WHERE job_id = job RETURNING worker INTO holder;
    -- A job that was queued again has a result already.
    DELETE FROM {warden}.sandbox_results WHERE job_id = job;
    INSERT INTO {warden}.sandbox_results (job_id, result, note, worker, reused_from, reuse_key)
    VALUES (job, findings, left(remark, 1000), holder, origin, key);
    UPDATE {warden}.scan_jobs
    SET status = outcome, error = left(reason, 1000), result_ref = job::text, finished_at = clock_timestamp()
    WHERE id = job;
END $$;

-- A job whose attempts are spent is given out only to be ended. A payload that is too large is null.
CREATE FUNCTION quaranta.claim(worker_name text, lease_seconds int)
RETURNS TABLE (job uuid, lease uuid, payload text, attempt int, is_spent boolean)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    has_gathered boolean := false;
    wanted interval := make_interval(secs => least(greatest(lease_seconds, 1), 3600));
BEGIN
    LOOP
        -- After a restart, each holder gets one more term in which to come back.
        SELECT l.job_id INTO job FROM quaranta.leases l
        WHERE l.free_at <= now() AND (l.token IS NULL OR pg_postmaster_start_time() + l.term <= now())
        ORDER BY l.queued_at LIMIT 1 FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            EXIT WHEN has_gathered;
            has_gathered := true;
            EXIT WHEN NOT quaranta.gather();
            CONTINUE;
        END IF;

        SELECT j.payload::text, coalesce(j.attempts, 0) INTO payload, attempt FROM {warden}.scan_jobs j
        WHERE j.id = job AND j.kind = 'sandbox' AND j.status IN ('queued', 'running')
        FOR NO KEY UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            -- Ended, deleted or locked by Warden. If it is still open, it is gathered again.
            DELETE FROM quaranta.leases WHERE job_id = job;
            CONTINUE;
        END IF;

        -- A claim need not wait for the disk. If a crash undoes it, its token can write nothing.
        SET LOCAL synchronous_commit = off;
        is_spent := attempt >= 3;
        attempt := attempt + (NOT is_spent)::int;
        lease := gen_random_uuid();
        payload := CASE WHEN octet_length(payload) > 65536 THEN NULL ELSE coalesce(payload, 'null') END;
        UPDATE quaranta.leases
        SET token = lease, term = wanted, free_at = clock_timestamp() + wanted, worker = left(worker_name, 200)
        WHERE job_id = job;
        UPDATE {warden}.scan_jobs SET status = 'running', attempts = attempt, started_at = clock_timestamp()
        WHERE id = job;
        RETURN NEXT;
        EXIT;
    END LOOP;
END $$;

CREATE FUNCTION quaranta.renew(job uuid, lease uuid) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Takes no lock on Warden's row, so that none of Warden's transactions can stop a heartbeat.
    UPDATE quaranta.leases SET free_at = clock_timestamp() + term
    WHERE job_id = job AND token = lease
        AND EXISTS (SELECT FROM {warden}.scan_jobs WHERE id = job AND kind = 'sandbox' AND status = 'running');
    RETURN FOUND;
END $$;

CREATE FUNCTION quaranta.finish(
    job uuid, lease uuid, outcome text, result jsonb, reason text, remark text, key text
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT quaranta.held(job, lease) THEN
        RETURN false;
    END IF;
    IF (outcome IN ('done', 'skipped', 'unavailable')
        AND (outcome = 'unavailable') = (reason IS NOT NULL)
        AND octet_length(result::text) <= 524288
        AND result - 'findings' = jsonb_build_object('layer', CASE outcome WHEN 'done' THEN 'ok' ELSE 'unavailable' END)
        AND jsonb_array_length(result->'findings') <= 250
        AND NOT EXISTS (
            SELECT FROM jsonb_array_elements(result->'findings') finding
            WHERE (jsonb_typeof(finding->'weight') = 'number' AND finding->'weight' >= '0') IS NOT TRUE)
    ) IS NOT TRUE THEN
        RAISE check_violation USING MESSAGE = 'the result is too large, or does not fit its format or outcome';
    END IF;
    PERFORM quaranta.store(job, outcome, result, reason, remark,
        CASE outcome WHEN 'done' THEN quaranta.reuse_key(job, key) END, NULL);
    RETURN true;
END $$;

-- Finishes the job with an earlier complete result, if there is one. The worker never sees that result.
CREATE FUNCTION quaranta.reuse(job uuid, lease uuid, key text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted bytea;
    earlier record;
BEGIN
    IF NOT quaranta.held(job, lease) THEN
        RETURN false;
    END IF;
    wanted := quaranta.reuse_key(job, key);
    SELECT job_id, result, note INTO earlier FROM {warden}.sandbox_results
    WHERE reuse_key = wanted AND job_id <> job ORDER BY created_at DESC LIMIT 1;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM quaranta.store(job, 'done', earlier.result, NULL, earlier.note, NULL, earlier.job_id);
    RETURN true;
END $$;

-- With no wait the job was not at fault, and its attempt is not counted.
CREATE FUNCTION quaranta.hand_back(job uuid, lease uuid, wait_seconds int) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    pause int := least(greatest(wait_seconds, 0), 3600);
BEGIN
    IF NOT quaranta.held(job, lease) THEN
        RETURN false;
    END IF;
    UPDATE quaranta.leases
    SET token = NULL, term = NULL, worker = NULL, free_at = now() + make_interval(secs => pause)
    WHERE job_id = job;
    UPDATE {warden}.scan_jobs SET status = 'queued', attempts = attempts - (pause = 0)::int, started_at = NULL
    WHERE id = job;
    RETURN true;
END $$;

CREATE FUNCTION quaranta.is_drained() RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM quaranta.leases) THEN
        RETURN false;
    END IF;
    RETURN NOT EXISTS (
        SELECT FROM {warden}.scan_jobs WHERE kind = 'sandbox' AND status IN ('queued', 'running') AND id IS NOT NULL);
END $$;
