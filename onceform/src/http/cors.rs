//! The headers that a front end on another origin needs, for tower-http's `CorsLayer`.
//!
//! Put that layer outside all others, so that refusals and the token routes get its headers too.
//!
//! ```
//! # use axum::{Router, http::{HeaderValue, Method}};
//! # use onceform::{Onceform, Secret, http::cors, store::MemoryStore};
//! use tower_http::cors::CorsLayer;
//!
//! # let once = Onceform::new(MemoryStore::new(), Secret::random());
//! let cors = CorsLayer::new()
//!     .allow_origin(HeaderValue::from_static("https://app.example"))
//!     .allow_methods([Method::GET, Method::POST])
//!     .allow_credentials(true)
//!     .allow_headers(cors::ALLOW_HEADERS)
//!     .expose_headers(cors::EXPOSE_HEADERS);
//! let app: Router = Router::new()
//!     .layer(once.forms().allow_origin("https://app.example"))
//!     .layer(cors);
//! ```

use http::{HeaderName, header};

use crate::protocol::{
    AGAIN_HEADER, ANSWER_HEADER, FIELD_ERRORS_HEADER, KEY_HEADER, LOCATION_HEADER, REPEAT_HEADER,
    REPLAYED_HEADER, SCRIPT_HEADER, TOKEN_HEADER, USER_HEADER,
};

/// What a form or a keyed call sends.
pub const ALLOW_HEADERS: [HeaderName; 6] = [
    header::AUTHORIZATION,
    header::CONTENT_TYPE,
    HeaderName::from_static(KEY_HEADER),
    HeaderName::from_static(TOKEN_HEADER),
    HeaderName::from_static(SCRIPT_HEADER),
    HeaderName::from_static(AGAIN_HEADER),
];

/// What it reads in an answer.
pub const EXPOSE_HEADERS: [HeaderName; 10] = [
    header::CONTENT_DISPOSITION,
    header::LOCATION,
    header::RETRY_AFTER,
    HeaderName::from_static(REPLAYED_HEADER),
    HeaderName::from_static(ANSWER_HEADER),
    HeaderName::from_static(FIELD_ERRORS_HEADER),
    HeaderName::from_static(LOCATION_HEADER),
    HeaderName::from_static(REPEAT_HEADER),
    HeaderName::from_static(USER_HEADER),
    // Marks the redirect of a Leptos server function.
    HeaderName::from_static("serverfnredirect"),
];
