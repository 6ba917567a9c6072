PRAGMA journal_mode = WAL;

CREATE TABLE IF NOT EXISTS onceform_store (
    id         BLOB    NOT NULL PRIMARY KEY,
    is_token   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL, -- milliseconds since 1970
    value      BLOB    NOT NULL
);

CREATE INDEX IF NOT EXISTS onceform_store_expiry ON onceform_store (is_token, expires_at);
