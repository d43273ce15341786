//! `quaranta queue` and `quaranta worker`, on a real PostgreSQL and the real gVisor.

mod chaos;
mod faults;
mod files;
mod jobs;
mod postgres;
mod queue;
mod rig;
mod role;
mod tls;

pub use rig::worker_image;
