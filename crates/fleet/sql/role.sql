-- Runs at every `queue init`, since a role is no part of a database's dump.
DO $$
BEGIN
    IF to_regrole('quaranta_worker') IS NULL THEN
        CREATE ROLE quaranta_worker LOGIN NOINHERIT;
    END IF;
EXCEPTION WHEN duplicate_object OR unique_violation THEN
    -- The same command made it meanwhile, in another database.
END $$;

DO $$
BEGIN
    IF NOT has_database_privilege('quaranta_worker', current_database(), 'CONNECT') THEN
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO quaranta_worker', current_database());
    END IF;
END $$;

REVOKE ALL ON SCHEMA quaranta FROM PUBLIC, quaranta_worker;
REVOKE ALL ON ALL TABLES IN SCHEMA quaranta FROM PUBLIC, quaranta_worker;
REVOKE ALL ON {warden}.sandbox_results FROM PUBLIC, quaranta_worker;
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA quaranta FROM PUBLIC, quaranta_worker;

GRANT USAGE ON SCHEMA quaranta TO quaranta_worker;
GRANT EXECUTE ON FUNCTION
    quaranta.claim, quaranta.renew, quaranta.finish, quaranta.reuse, quaranta.hand_back, quaranta.is_drained
TO quaranta_worker;
