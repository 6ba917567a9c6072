CREATE TABLE IF NOT EXISTS shop_wallets_v1 (
    visitor VARCHAR(32) NOT NULL PRIMARY KEY,
    cents   BIGINT      NOT NULL CHECK (cents >= 0)
)
