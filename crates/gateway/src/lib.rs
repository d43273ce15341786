//! The only thing a box can talk to: DNS, TLS, HTTP and raw traffic.
