use clap::Args;
use quaranta_record::escape;
use quaranta_run::{Error, Health};

use crate::{NOT_COMPLETE, console};

#[derive(Args)]
pub struct Arguments {
    /// Only print the AppArmor profile that lets this binary make user namespaces
    #[arg(long)]
    apparmor_profile: bool,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    if arguments.apparmor_profile {
        let program =
            std::env::current_exe().map_err(|error| Error::new(format!("cannot find quaranta: {error}")))?;
        return console::print(&quaranta_sandbox::apparmor_profile(&program)).and(Ok(0));
    }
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
