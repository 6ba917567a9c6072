PRAGMA journal_mode = WAL;

CREATE TABLE IF NOT EXISTS onceform_dedup (
    scope      BLOB    NOT NULL,
    id         BLOB    NOT NULL,
    caller     BLOB    NOT NULL,
    content    BLOB    NOT NULL,
    format     INTEGER NOT NULL,
    result     BLOB    NOT NULL,
    created_at INTEGER NOT NULL, -- milliseconds since 1970
    PRIMARY KEY (scope, id)
);

CREATE INDEX IF NOT EXISTS onceform_dedup_age ON onceform_dedup (scope, created_at);
