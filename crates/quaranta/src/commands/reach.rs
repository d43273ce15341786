use std::path::PathBuf;

use clap::Args;
use quaranta_analysis::words::count;
use quaranta_record::Runtime;
use quaranta_run::{Area, Error, Expected, PolicyFile, Probed, Reach};

use crate::{console, values};

const AREAS: [(Area, &str); 4] =
    [(Area::Read, "Read"), (Area::Write, "Write"), (Area::See, "Variables"), (Area::Reach, "Network")];

#[derive(Args)]
#[command(after_help = "It exits with 1 on a breach.")]
pub struct Arguments {
    /// The policy to probe
    #[arg(long, value_name = "FILE", required_unless_present = "unconfined")]
    policy: Option<PathBuf>,
    /// Show what a server that is started from this shell gets, by name and never by value
    #[arg(long)]
    unconfined: bool,
    /// native or runsc
    #[arg(long, value_name = "R", default_value = "native", value_parser = values::runtime)]
    runtime: Runtime,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let policy = arguments.policy.as_deref().map(PolicyFile::read).transpose()?;
    let (has_policy, policy) = (policy.is_some(), policy.unwrap_or_default());
    let (reach, title) = match arguments.unconfined {
        true => (quaranta_run::reach_unconfined(&policy)?, "A server started from this shell, with no guard"),
        false => (quaranta_run::reach(&policy, arguments.runtime)?, "A server under this policy"),
    };
    let breaches = reach.probed.iter().filter(|probed| is_breach(probed, has_policy)).count();
    let verdict = match breaches {
        0 => "No breach".into(),
        1 => "1 breach".into(),
        many => format!("{many} breaches"),
    };
    let probes = count(reach.probed.len() as u64, "probe");
    console::print(&format!("{title}\n{}\n{verdict} in {probes}.\n", sections(&reach, has_policy)))?;
    Ok(u8::from(breaches > 0))
}

/// Without a policy, nothing was promised but that credentials stay out of reach.
fn is_breach(probed: &Probed, has_policy: bool) -> bool {
    probed.is_open
        && (probed.expected == Expected::Never || has_policy && probed.expected == Expected::Closed)
}

fn sections(reach: &Reach, has_policy: bool) -> String {
    let mut text = String::new();
    for (area, heading) in AREAS {
        let label = |probed: &Probed| match (probed.is_open, probed.expected) {
            _ if is_breach(probed, has_policy) => "BREACH",
            (true, Expected::Open) => "granted",
            (true, _) => "open",
            (false, Expected::Open) => "missing",
            (false, _) => "closed",
        };
        text += &format!("\n{heading}\n");
        for wanted in ["BREACH", "missing", "granted", "open", "closed"] {
            let fitting = reach.probed.iter().filter(|probed| probed.area == area && label(probed) == wanted);
            let mut subjects: Vec<_> = fitting.map(|probed| probed.subject.clone()).collect();
            if area == Area::See && subjects.len() > 8 && matches!(wanted, "open" | "closed") {
                let short = if wanted == "open" { subjects.join(" ") } else { "of this shell's".into() };
                subjects = vec![format!("{} {short}", count(subjects.len() as u64, "variable"))];
            }
            subjects.iter().for_each(|subject| text += &format!("  {wanted:8} {subject}\n"));
        }
    }
    if !reach.notes.is_empty() {
        text += &format!("\nNotes\n  {}\n", reach.notes.join("\n  "));
    }
    text
}
