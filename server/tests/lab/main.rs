//! The lab, through the real server binary. Run under
//! `scripts/with-services postgres mysql zookeeper`.

#[macro_use]
#[path = "../../../onceform/tests/sql/database.rs"]
#[expect(dead_code, reason = "the lab never asks for a database's dialect")]
mod database;
mod shop;

mod duplicates;
mod fields;
