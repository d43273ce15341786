//! Real clients against the gateway, each test in a network namespace that has only loopback.

mod http;
mod names;
mod raw;
mod rig;
mod tls;
mod upstream;
