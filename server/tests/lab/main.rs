//! The lab and the shop's stored data, through the real server binary. Run under
//! `scripts/with-services postgres mysql zookeeper`.

#[macro_use]
#[path = "../../../onceform/tests/sql/database.rs"]
mod database;
mod shop;

mod abandoned;
mod duplicates;
mod fields;
mod released;
