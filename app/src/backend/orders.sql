CREATE TABLE IF NOT EXISTS shop_orders_v1 (
    number       VARCHAR(16)  NOT NULL PRIMARY KEY,
    visitor      VARCHAR(32)  NOT NULL,
    placed_ms    BIGINT       NOT NULL,
    product      VARCHAR(200) NOT NULL,
    quantity     BIGINT       NOT NULL,
    total_cents  BIGINT       NOT NULL,
    name         VARCHAR(200) NOT NULL,
    address      VARCHAR(200) NOT NULL,
    note         VARCHAR(200) NOT NULL,
    note_version BIGINT       NOT NULL,
    state        VARCHAR(16)  NOT NULL,
    -- The one way to declare an index that all three databases accept. It serves the order list.
    UNIQUE (visitor, placed_ms, number)
)
