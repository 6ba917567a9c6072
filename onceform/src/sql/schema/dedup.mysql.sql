-- Keys are bytes, since text collations take case, accents or trailing spaces as equal.
CREATE TABLE IF NOT EXISTS onceform_dedup (
    scope      VARBINARY(64)  NOT NULL,
    id         VARBINARY(255) NOT NULL,
    caller     VARBINARY(64)  NOT NULL,
    content    VARBINARY(255) NOT NULL,
    format     BIGINT         NOT NULL,
    result     LONGBLOB       NOT NULL,
    created_at BIGINT         NOT NULL, -- milliseconds since 1970
    PRIMARY KEY (scope, id),
    INDEX onceform_dedup_age (scope, created_at)
) ENGINE = InnoDB;
