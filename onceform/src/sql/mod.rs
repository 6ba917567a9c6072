//! SQL guards.
