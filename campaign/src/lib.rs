//! Submits forms to real server processes and real Redis under seeded faults, then checks the
//! clients' history against what ran. `docs/fault-campaign.md` describes it.

pub mod app;
pub mod bank;
pub mod browser;
pub mod checker;
pub mod effects;
pub mod faults;
pub mod fleet;
pub mod person;
pub mod report;
pub mod run;
mod storage;
