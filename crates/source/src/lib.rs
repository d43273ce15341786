//! Resolves, verifies and caches what is to be traced.
