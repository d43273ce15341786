use clap::Args;
use quaranta_record::Mode;
use quaranta_run::{Error, Source};

use crate::console::Progress;
use crate::flags::{ReportFlags, TraceFlags};

#[derive(Args)]
#[command(mut_arg("stateless", |flag| flag.hide(true)))]
pub struct Arguments {
    /// npm:NAME[@VERSION], pypi:NAME[==VERSION], a wheel, an sdist or an npm tarball
    source: String,
    /// Fetch neither its dependencies nor its build back end
    #[arg(long)]
    no_deps: bool,
    #[command(flatten)]
    trace: TraceFlags,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(mut arguments: Arguments) -> Result<u8, Error> {
    arguments.trace.fit_to(arguments.report.format)?;
    let mut options = arguments.trace.options()?;
    (options.mode, options.fetching.no_deps) = (Mode::Package, arguments.no_deps);
    let recording = quaranta_run::trace(&Source::parse(&arguments.source)?, &options, &Progress::start())?;
    super::report::show(&recording, &arguments.report)
}
