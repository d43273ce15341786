use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, Args, Command, ValueHint};
use clap_complete::Shell;
use quaranta_run::Error;

use crate::console;

#[derive(Args)]
pub struct Arguments {
    /// The shell that will load them
    shell: Shell,
}

pub fn run(arguments: Arguments, definition: Command) -> Result<u8, Error> {
    let mut script = Vec::new();
    let definition = with_values(definition);
    let mut definition = if arguments.shell == Shell::Zsh { for_zsh(definition) } else { definition };
    clap_complete::generate(arguments.shell, &mut definition, "quaranta", &mut script);
    console::print(&String::from_utf8_lossy(&script)).and(Ok(0))
}

/// Our own value parsers do not tell clap what they take.
fn with_values(command: Command) -> Command {
    command.mut_subcommands(with_values).mut_args(|arg| {
        match arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str()) {
            _ if !arg.get_action().takes_values() || !arg.get_possible_values().is_empty() => arg,
            Some("DIR") => arg.value_hint(ValueHint::DirPath),
            Some("FILE" | "PATH") => arg.value_hint(ValueHint::AnyPath),
            _ => match choices(&arg) {
                choices if choices.is_empty() => arg,
                choices => arg.value_parser(PossibleValuesParser::new(choices)),
            },
        }
    })
}

/// zsh would run what follows a colon in a value's name, and take all that follows the source for `ARGS`.
fn for_zsh(command: Command) -> Command {
    command.mut_subcommands(for_zsh).mut_args(|arg| match arg.get_value_names() {
        _ if arg.is_last_set() => arg.num_args(1).action(ArgAction::Set),
        Some([name]) if name.contains(':') => arg.value_name("VALUE"),
        _ => arg,
    })
}

/// The words of an option's help that its parser takes, unless it takes any word.
fn choices(arg: &Arg) -> Vec<String> {
    let trial = Command::new("trial").arg(Arg::new("value").value_parser(arg.get_value_parser().clone()));
    let takes = |word: &str| trial.clone().try_get_matches_from(["trial", word]).is_ok();
    let help = arg.get_help().map(ToString::to_string).filter(|_| !takes("anything")).unwrap_or_default();
    let words =
        help.split(|it: char| !it.is_ascii_alphabetic()).filter(|word| !word.is_empty() && takes(word));
    words.map(str::to_ascii_lowercase).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
