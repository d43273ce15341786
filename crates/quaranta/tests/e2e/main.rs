//! End-to-end tests: the real binary traces the servers under `specimens/`. See docs/testing.md.

mod catalogue;
mod clock;
mod honest;
mod inference;
mod network;
mod personas;
mod rules;
mod servers;
mod sources;
mod support;
mod tls;
