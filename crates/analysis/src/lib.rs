//! The canary sweep, the rules and coverage.
