DO $$ BEGIN
    -- IF NOT EXISTS alone fails when two servers start at once.
    PERFORM pg_advisory_xact_lock(hashtext('onceform_dedup'));
    -- Even an index that exists can't be asked for without stopping the table's writers.
    IF to_regclass('onceform_dedup') IS NULL THEN
        CREATE TABLE IF NOT EXISTS onceform_dedup (
            scope      BYTEA  NOT NULL,
            id         BYTEA  NOT NULL,
            caller     BYTEA  NOT NULL,
            content    BYTEA  NOT NULL,
            format     BIGINT NOT NULL,
            result     BYTEA  NOT NULL,
            created_at BIGINT NOT NULL, -- milliseconds since 1970
            PRIMARY KEY (scope, id)
        );
        CREATE INDEX IF NOT EXISTS onceform_dedup_age ON onceform_dedup (scope, created_at);
    END IF;
END $$;
