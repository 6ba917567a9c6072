DO $$ BEGIN
    -- IF NOT EXISTS alone fails when two servers start at once.
    PERFORM pg_advisory_xact_lock(hashtext('onceform_store'));
    -- Even an index that exists can't be asked for without stopping the table's writers.
    IF to_regclass('onceform_store') IS NULL THEN
        CREATE TABLE IF NOT EXISTS onceform_store (
            id         BYTEA  NOT NULL PRIMARY KEY,
            is_token   BIGINT NOT NULL,
            expires_at BIGINT NOT NULL, -- milliseconds since 1970
            value      BYTEA  NOT NULL
        );
        CREATE INDEX IF NOT EXISTS onceform_store_expiry ON onceform_store (is_token, expires_at);
    END IF;
END $$;
