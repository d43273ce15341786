//! Sources against the real npm and pip, and a registry on loopback.

mod archives;
mod folders;
mod images;
mod lab;
mod limits;
mod managers;
mod manifests;
mod npm;
mod pins;
mod pypi;
mod registry;
mod starts;
mod tasks;
mod uv;
