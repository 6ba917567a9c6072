//! The two HTTP doors, as tower layers: [`FormsLayer`] and [`KeysLayer`].

mod extract;
mod forms;
mod guard;
mod kept;
mod keys;
mod refusal;
mod request;
mod service;
mod settle;

pub use self::{
    forms::{FormsLayer, Page},
    keys::KeysLayer,
    refusal::Refusal,
    service::Guarded,
    settle::Settlement,
};
