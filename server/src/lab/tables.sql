-- A run's id is random, so this key refuses nothing.
CREATE TABLE IF NOT EXISTS lab_runs (
    trial  VARCHAR(64) NOT NULL,
    run    VARCHAR(32) NOT NULL,
    status INTEGER     NOT NULL,
    PRIMARY KEY (trial, run)
);

-- The row that the row lock, the version and the state machine work on.
CREATE TABLE IF NOT EXISTS lab_trials (
    trial   VARCHAR(64) NOT NULL PRIMARY KEY,
    version BIGINT      NOT NULL DEFAULT 0,
    state   VARCHAR(8)  NOT NULL DEFAULT 'new'
);

-- The unique index of the unique guard and of the order flow.
CREATE TABLE IF NOT EXISTS lab_orders (
    trial VARCHAR(64) NOT NULL PRIMARY KEY
);

-- The stand-in bank, which takes one charge for each key.
CREATE TABLE IF NOT EXISTS lab_charges (
    trial      VARCHAR(64) NOT NULL,
    charge_key VARCHAR(32) NOT NULL,
    PRIMARY KEY (trial, charge_key)
);
