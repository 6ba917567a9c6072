//! The connection to Redis that the store and the lock share.
