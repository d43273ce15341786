-- Warden's table, for a database that lacks it. One that is there is never altered.
CREATE TABLE {warden}.scan_jobs (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    kind varchar(20) NOT NULL,
    status varchar(20) NOT NULL DEFAULT 'queued',
    payload jsonb,
    result_ref varchar(64),
    error text,
    attempts int NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    finished_at timestamptz,
    requested_by uuid
);

CREATE INDEX scan_jobs_open_sandbox ON {warden}.scan_jobs (created_at)
    WHERE kind = 'sandbox' AND status IN ('queued', 'running');
