//! `policy`, `guard` and `reach`. Each API is a stand-in on the test's own loopback.

mod census;
mod files;
mod hostile;
mod images;
mod keys;
mod network;
mod policy;
mod published;
mod reach;
mod rig;
mod rogues;
mod sentry;
mod sources;
mod streams;
