//! Personas, canaries, fixtures and the run's certificate authority.
