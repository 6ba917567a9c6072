-- What the first release stored in SQLite. Never make it again: a new format adds its own file.
CREATE TABLE onceform_dedup (
    scope      BLOB    NOT NULL,
    id         BLOB    NOT NULL,
    caller     BLOB    NOT NULL,
    content    BLOB    NOT NULL,
    format     INTEGER NOT NULL,
    result     BLOB    NOT NULL,
    created_at INTEGER NOT NULL, -- milliseconds since 1970
    PRIMARY KEY (scope, id)
);
INSERT INTO onceform_dedup VALUES(CAST('shop-changes' AS BLOB),CAST('4syOY-k-BMt4Ay-dJBpOag' AS BLOB),X'99314979f91b0109244938a1acb53ac6',X'6fa8f082bc76669658a5438f4e59c0123fcd6250',1,CAST('{"Placed":{"number":"E2CC-8E63-E93E","product":"Stoneware mug","quantity":2,"total_cents":4800,"name":"Ada","address":"1 Loop Lane","note":"","note_version":0,"cancelled":false}}' AS BLOB),1798912795935);
INSERT INTO onceform_dedup VALUES(CAST('shop-changes' AS BLOB),CAST('MAyaRKdWV0LK7j1HDnUhTA' AS BLOB),X'99314979f91b0109244938a1acb53ac6',X'6fa8f082c8439268b63d61e72d44dc0ba6437c90',1,CAST('{"Placed":{"number":"300C-9A44-A756","product":"Pour-over kettle","quantity":1,"total_cents":6400,"name":"Ada","address":"1 Loop Lane","note":"","note_version":0,"cancelled":false}}' AS BLOB),1798912795957);
INSERT INTO onceform_dedup VALUES(CAST('shop-changes' AS BLOB),CAST('EZPvcNhO5V1rXv_X27Z5gw' AS BLOB),X'99314979f91b0109244938a1acb53ac6',X'6fa8f0821129fe5f2cf5211f4ab78bfdbc41a12c',1,CAST('1' AS BLOB),1798912795966);
INSERT INTO onceform_dedup VALUES(CAST('shop-changes' AS BLOB),CAST('xlsoJE-RUxKM2ck2FHAw1w' AS BLOB),X'99314979f91b0109244938a1acb53ac6',X'6fa8f082ecd0bf631f2adf5683a1febe607fe53e',1,CAST('null' AS BLOB),1798912795974);
INSERT INTO onceform_dedup VALUES(CAST('lab-dedup' AS BLOB),CAST('c18cc63772219bb51301d5a13e88fa81abbde3fdeffb4ffd884eb5100de1699b' AS BLOB),X'',X'af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262',1,CAST('{"id":"1b7fe95d3b7b38edb06120c23fccff0f","status":200}' AS BLOB),1798912795984);
CREATE TABLE shop_wallets_v1 (
    visitor VARCHAR(32) NOT NULL PRIMARY KEY,
    cents   BIGINT      NOT NULL CHECK (cents >= 0)
);
INSERT INTO shop_wallets_v1 VALUES('0123456789abcdef0123456789abcdef',995200);
CREATE TABLE shop_orders_v1 (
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
);
INSERT INTO shop_orders_v1 VALUES('E2CC-8E63-E93E','0123456789abcdef0123456789abcdef',1798912795936,'Stoneware mug',2,4800,'Ada','1 Loop Lane','玄関に 🙂',1,'placed');
INSERT INTO shop_orders_v1 VALUES('300C-9A44-A756','0123456789abcdef0123456789abcdef',1798912795958,'Pour-over kettle',1,6400,'Ada','1 Loop Lane','',0,'cancelled');
CREATE TABLE lab_runs (
    trial  VARCHAR(64) NOT NULL,
    run    VARCHAR(32) NOT NULL,
    status INTEGER     NOT NULL,
    PRIMARY KEY (trial, run)
);
INSERT INTO lab_runs VALUES('4b78b49de4c6cecb51fcd0e6e9d4936109c3318fe41f8eca22b356270056768f','d36df6ce9749f73a95af1b53204c68f3',200);
INSERT INTO lab_runs VALUES('c18cc63772219bb51301d5a13e88fa81abbde3fdeffb4ffd884eb5100de1699b','1b7fe95d3b7b38edb06120c23fccff0f',200);
CREATE TABLE lab_trials (
    trial   VARCHAR(64) NOT NULL PRIMARY KEY,
    version BIGINT      NOT NULL DEFAULT 0,
    state   VARCHAR(8)  NOT NULL DEFAULT 'new'
);
CREATE TABLE lab_orders (
    trial VARCHAR(64) NOT NULL PRIMARY KEY
);
CREATE INDEX onceform_dedup_age ON onceform_dedup (scope, created_at);
