//! Helpers for tests, under the feature `testing`.

mod duplicates;
mod store_contract;

pub use self::{
    duplicates::{Answer, Browser, send_copies},
    store_contract::check_store,
};
