DO $$ BEGIN
    -- IF NOT EXISTS alone fails when two servers start at once.
    PERFORM pg_advisory_xact_lock(hashtext('onceform_flows'));
    -- Even an index that exists can't be asked for without stopping the table's writers.
    IF to_regclass('onceform_flows') IS NULL THEN
        CREATE TABLE IF NOT EXISTS onceform_flows (
            name     BYTEA  NOT NULL,
            id       BYTEA  NOT NULL,
            caller   BYTEA  NOT NULL,
            content  BYTEA  NOT NULL,
            format   BIGINT NOT NULL,
            version  BIGINT NOT NULL,
            state    BIGINT NOT NULL,
            owner    BIGINT NOT NULL, -- the attempt that may write, or 0
            revision BIGINT NOT NULL,
            tries    BIGINT NOT NULL,
            due_at   BIGINT NOT NULL, -- when to take it over, retry it or purge it, in milliseconds since 1970
            input    BYTEA  NOT NULL, -- this and the next three are encrypted
            steps    BYTEA  NOT NULL,
            failure  BYTEA  NOT NULL,
            result   BYTEA  NOT NULL,
            PRIMARY KEY (name, id)
        );
        CREATE INDEX IF NOT EXISTS onceform_flows_due ON onceform_flows (name, state, due_at);
    END IF;
END $$;
