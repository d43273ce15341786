//! End-to-end tests: the real binary traces the servers under `specimens/`. See docs/testing.md.

mod boundary;
mod catalogue;
mod clock;
mod configs;
mod diff;
mod formats;
mod guard;
mod gvisor;
mod honest;
mod hosts;
mod images;
mod inference;
mod inputs;
mod limits;
mod live;
mod network;
mod packages;
mod personas;
mod reading;
mod rules;
mod servers;
mod sources;
mod support;
mod tls;
mod transports;
