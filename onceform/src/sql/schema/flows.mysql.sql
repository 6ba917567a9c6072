CREATE TABLE IF NOT EXISTS onceform_flows (
    name     VARBINARY(64) NOT NULL,
    id       VARBINARY(16) NOT NULL,
    caller   VARBINARY(64) NOT NULL,
    content  VARBINARY(64) NOT NULL,
    format   BIGINT        NOT NULL,
    version  BIGINT        NOT NULL,
    state    BIGINT        NOT NULL,
    owner    BIGINT        NOT NULL, -- the attempt that may write, or 0
    revision BIGINT        NOT NULL,
    tries    BIGINT        NOT NULL,
    due_at   BIGINT        NOT NULL, -- when to take it over, retry it or purge it, in milliseconds since 1970
    input    LONGBLOB      NOT NULL, -- this and the next three are encrypted
    steps    LONGBLOB      NOT NULL,
    failure  LONGBLOB      NOT NULL,
    result   LONGBLOB      NOT NULL,
    PRIMARY KEY (name, id),
    INDEX onceform_flows_due (name, state, due_at)
) ENGINE = InnoDB;
