//! Which paths are guarded.

use crate::{
    engine::{framing::truncate, token::Action},
    http::request::write_path,
};

#[derive(Clone, Default)]
pub(super) struct Routes {
    paths: matchit::Router<usize>,
    kinds: Vec<Kind>,
    /// Empty, or with a slash before and none after.
    pub prefix: String,
}

#[derive(Clone, Copy)]
struct Kind {
    is_server_fn: bool,
    resumable: bool,
}

/// One guarded path.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub action: Action,
    pub is_server_fn: bool,
}

impl Routes {
    #[track_caller]
    pub fn add(&mut self, path: &str, is_server_fn: bool) {
        assert!(
            path.starts_with('/'),
            "the guarded route {path:?} must start with a slash"
        );
        if let Err(error) = self.paths.insert(path, self.kinds.len()) {
            panic!("can't guard the route {path:?}: {error}");
        }
        self.kinds.push(Kind {
            is_server_fn,
            resumable: false,
        });
    }

    #[track_caller]
    pub fn make_last_resumable(&mut self) {
        let last = self.kinds.last_mut();
        last.expect(
            "call `.resumable()` just after the `.route(..)` or `.server_fn()` it is for",
        )
        .resumable = true;
    }

    pub fn set_prefix(&mut self, prefix: &str) {
        self.prefix = match prefix.trim().trim_matches('/') {
            "" => String::new(),
            prefix => format!("/{prefix}"),
        };
    }

    /// Browser, server and route list may each have the prefix or not, and all name one route.
    pub fn find(&self, path: &str, prefix: &str) -> Option<Route> {
        self.at(path).or_else(|| {
            let without = path.strip_prefix(Some(prefix).filter(|prefix| !prefix.is_empty())?);
            let without =
                without.and_then(|path| self.at(if path.is_empty() { "/" } else { path }));
            without.or_else(|| self.at(&[prefix, path].concat()))
        })
    }

    fn at(&self, path: &str) -> Option<Route> {
        let Kind {
            is_server_fn,
            resumable,
        } = self.kinds[*self.paths.at(path).ok()?.value];
        let mut meaning = Vec::with_capacity(path.len() + 16);
        write_path(path, &mut meaning);
        let path = truncate(blake3::hash(&meaning).as_bytes());
        Some(Route {
            action: Action { path, resumable },
            is_server_fn,
        })
    }
}
