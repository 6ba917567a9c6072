//! What has been mounted on one `Onceform`.
//!
//! Nothing here decides whether a request is guarded: the guard is on its route. This only lets a
//! form whose route was never mounted be refused a token, before anything can run.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::RwLock;

use crate::http::options::RouteOptions;

#[derive(Default)]
pub(crate) struct Mounts {
    /// Routers that are nested apart may use one pattern, which one matcher can't hold twice.
    matchers: RwLock<Vec<matchit::Router<Arc<RouteOptions>>>>,
    server_fns: RwLock<Vec<(&'static str, Arc<RouteOptions>)>>,
    names_users: AtomicBool,
}

impl Mounts {
    /// A malformed pattern is left for axum to report.
    pub(super) fn add(&self, pattern: &str, options: Arc<RouteOptions>) {
        let mut matchers = self.matchers.write();
        let insert =
            |matcher: &mut matchit::Router<_>| matcher.insert(pattern, options.clone()).is_ok();
        if !matchers.iter_mut().any(insert) {
            let mut matcher = matchit::Router::new();
            if insert(&mut matcher) {
                matchers.push(matcher);
            }
        }
    }

    #[cfg(feature = "leptos")]
    pub(super) fn set_server_fn(&self, path: &'static str, options: RouteOptions) {
        let mut server_fns = self.server_fns.write();
        server_fns.retain(|(other, _)| *other != path);
        server_fns.push((path, Arc::new(options)));
    }

    pub(super) fn server_fn(&self, path: &str) -> Option<Arc<RouteOptions>> {
        let server_fns = self.server_fns.read();
        let found = server_fns.iter().filter(|(own, _)| path.ends_with(own));
        Some(found.max_by_key(|(own, _)| own.len())?.1.clone())
    }

    /// Whether the guard that `path` may lead to is resumable, or `None` if it can lead to none.
    ///
    /// A route doesn't know what it is nested under, so any ending of the path may be its own. If
    /// several fit, the answer is yes only if it is so for all.
    pub(super) fn is_resumable(&self, path: &str) -> Option<bool> {
        if let Some(options) = self.server_fn(path) {
            return Some(options.may_resume());
        }
        let matchers = self.matchers.read();
        let at = |ending| {
            let found = matchers
                .iter()
                .filter_map(move |matcher| matcher.at(ending).ok());
            found.map(|found| found.value.may_resume())
        };
        let spellings = [path, path.strip_suffix('/').unwrap_or_default()];
        let endings = spellings.into_iter().flat_map(|path| {
            (path.match_indices('/').take(MAX_NESTING)).map(|(slash, _)| &path[slash..])
        });
        let found = endings.flat_map(at).reduce(|all, next| all && next);
        // A route at the root of a nested router has that router's path.
        found.or_else(|| at("/").next().map(|_| false))
    }

    pub(super) fn has_forms(&self) -> bool {
        !self.server_fns.read().is_empty() || !self.matchers.read().is_empty()
    }

    pub(super) fn expect_users(&self) {
        self.names_users.store(true, Relaxed);
    }

    pub(super) fn names_users(&self) -> bool {
        self.names_users.load(Relaxed)
    }
}

/// How many segments of a path may be the prefixes of nested routers.
const MAX_NESTING: usize = 32;
