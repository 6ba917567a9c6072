PRAGMA journal_mode = WAL;

CREATE TABLE IF NOT EXISTS onceform_flows (
    name     BLOB    NOT NULL,
    id       BLOB    NOT NULL,
    caller   BLOB    NOT NULL,
    content  BLOB    NOT NULL,
    format   INTEGER NOT NULL,
    version  INTEGER NOT NULL,
    state    INTEGER NOT NULL,
    owner    INTEGER NOT NULL, -- the attempt that may write, or 0
    revision INTEGER NOT NULL,
    tries    INTEGER NOT NULL,
    due_at   INTEGER NOT NULL, -- when to take it over, retry it or purge it, in milliseconds since 1970
    input    BLOB    NOT NULL, -- this and the next three are encrypted
    steps    BLOB    NOT NULL,
    failure  BLOB    NOT NULL,
    result   BLOB    NOT NULL,
    PRIMARY KEY (name, id)
);

CREATE INDEX IF NOT EXISTS onceform_flows_due ON onceform_flows (name, state, due_at);
