//! Forms: the outermost layer, and the guard on each form's route.

mod assets;
mod browser;
mod deliver;
mod intent;
mod latest;
mod layer;
mod mounts;
mod native;
mod page;
mod rendering;
mod route;
#[cfg(feature = "leptos")]
mod server_fn;
mod sign_out;
mod submit;
mod token_routes;
mod user;

pub(crate) use self::mounts::Mounts;
pub(super) use self::{layer::Forms, submit::FormGuard, user::name_user};
pub use self::{
    layer::FormsLayer,
    native::{Notice, NoticeReason, NoticeWords, Rejected},
    page::Page,
    route::FormRoute,
    user::UserLayer,
};
