use quaranta_record::escape;
use quaranta_run::{Error, Health};

use crate::{NOT_COMPLETE, console};

pub fn run() -> Result<u8, Error> {
    let checks = quaranta_run::check_host();
    for check in &checks {
        let health = match check.health {
            Health::Works => "ok",
            Health::Missing => "missing",
            Health::Broken => "BROKEN",
        };
        let detail = escape(&check.detail).replace("; ", &format!("\n{:18}", ""));
        let hint = check.hint.as_deref().map(console::hint_lines).unwrap_or_default();
        console::print(&format!("{health:8}{:10}{detail}\n{hint}", check.name))?;
    }
    Ok(if checks.iter().any(|check| check.health == Health::Broken) { NOT_COMPLETE } else { 0 })
}
