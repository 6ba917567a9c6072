CREATE TABLE IF NOT EXISTS onceform_store (
    id         VARBINARY(16) NOT NULL PRIMARY KEY,
    is_token   TINYINT       NOT NULL,
    expires_at BIGINT        NOT NULL, -- milliseconds since 1970
    value      LONGBLOB      NOT NULL,
    INDEX onceform_store_expiry (is_token, expires_at)
) ENGINE = InnoDB;
