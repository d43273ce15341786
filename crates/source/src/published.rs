//! Registry packages and package files: from the cache, else fetched into it.

use std::path::Path;

use crate::cache::{Entry, Shelf, offline_miss};
use crate::candidate::choose_program;
use crate::error::Result;
use crate::host::Host;
use crate::pypi::Choice;
use crate::spec::Request;
use crate::version::{Rank, is_exact, satisfies};
use crate::{Candidate, Ecosystem, Library, Options, files, npm, pypi};

pub fn from_registry(request: &Request, options: &Options) -> Result<Candidate> {
    let fits = |version| satisfies(request.ecosystem, &request.wanted, version);
    let pin = options.sole_pins().find(|(name, version)| *name == request.name && fits(version));
    let request = &pin.map_or_else(|| request.clone(), |(_, version)| request.pinned(version));
    let python = match request.ecosystem {
        Ecosystem::Pypi => Choice::new(&Host::new(None), request.runtime.as_slice(), options),
        Ecosystem::Npm => Choice::default(),
    };
    let shelf = Shelf::new(
        options,
        request.ecosystem,
        &request.name,
        &key(format!("{:?}{}", (&request.extras, &request.with), python.key()), options),
    );
    let floating = !is_exact(request.ecosystem, &request.wanted);
    let cached = if floating && !options.offline { None } else { newest(&shelf, request, options) };
    let entry = match cached {
        Some(entry) => entry,
        None if options.offline && !request.with.is_empty() => {
            let hint = "run `quaranta fetch -- COMMAND` with this command first, or leave out --offline";
            return Err(offline_miss(&format!("{request} with those libraries")).with_hint(hint));
        }
        None if options.offline => return Err(offline_miss(&request.to_string())),
        None => fetch(request, &python.host(&Host::new(None)), &shelf, options)
            .map_err(|error| python.explain(error))?,
    };
    let source = request.pinned(&entry.version).to_string();
    options.check_digest(&source, &entry.sha256)?;
    let args = [&request.args[..], &options.args].concat();
    let mut candidate = start(entry, source, request.program.as_deref(), &args);
    if request.ecosystem == Ecosystem::Npm {
        candidate.gaps.extend(request.runtime.as_deref().map(npm::ran_on_node));
    }
    python.note_in(&mut candidate);
    candidate.seal_lock();
    candidate.subject.floating = floating;
    if floating && options.offline {
        candidate
            .gaps
            .push("This is the newest version in the cache; the registry may have a newer one".into());
    }
    Ok(candidate)
}

pub fn from_file(ecosystem: Ecosystem, path: &Path, options: &Options) -> Result<Candidate> {
    let sha256 = files::sha256_of(path)?;
    options.check_digest(&files::name(path), &sha256)?;
    let entry = Shelf::new(options, ecosystem, "file", &key(sha256, options)).get_or_build(|staging| {
        // The private copy is what gets checked and used, whatever happens to the original.
        let copy = staging.workspace()?.join(files::name(path));
        files::copy_file(path, &copy)?;
        options.check_digest(&files::name(path), &files::sha256_of(&copy)?)?;
        let host = Host::new(None);
        match ecosystem {
            Ecosystem::Npm => npm::build(&host, &npm::Tarball::local(copy), &[], staging, options),
            Ecosystem::Pypi => pypi::build(&host, &pypi::Root::File(copy), staging, options),
        }
    })?;
    Ok(start(entry, path.display().to_string(), None, &options.args))
}

/// A tree without dependencies is kept apart from the whole one.
fn key(base: String, options: &Options) -> String {
    base + if options.no_deps { " alone" } else { "" }
}

fn newest(shelf: &Shelf, request: &Request, options: &Options) -> Option<Entry> {
    let fitting =
        shelf.entries().filter(|entry| satisfies(request.ecosystem, &request.wanted, &entry.version));
    fitting.max_by_key(|entry| {
        let rank = Rank::of(&entry.version);
        let stable = rank.is_released() && matches!(request.wanted.as_str(), "" | "latest");
        (options.check_digest("", &entry.sha256).is_ok(), stable, rank)
    })
}

fn fetch(request: &Request, host: &Host, shelf: &Shelf, options: &Options) -> Result<Entry> {
    options.report(format!("fetching {request}"));
    let staging = shelf.stage()?;
    let cached = |sha256: &str| shelf.entries().find(|entry| entry.sha256 == sha256);
    let entry = match request.ecosystem {
        Ecosystem::Npm => {
            let tarball = npm::download(host, request, &staging)?;
            let sha256 = files::sha256_of(&tarball.path)?;
            options.check_digest(&request.to_string(), &sha256)?;
            if let Some(entry) = cached(&sha256) {
                return Ok(entry);
            }
            npm::build(host, &tarball, &request.with, &staging, options)?
        }
        Ecosystem::Pypi => {
            if options.sha256.is_some() || shelf.entries().next().is_some() {
                let sha256 = pypi::current_digest(host, request, &staging)?;
                options.check_digest(&request.to_string(), &sha256)?;
                if let Some(entry) = cached(&sha256) {
                    return Ok(entry);
                }
            }
            pypi::build(host, &pypi::Root::Registry(request), &staging, options)?
        }
    };
    staging.publish(entry)
}

fn start(entry: Entry, source: String, program: Option<&str>, args: &[String]) -> Candidate {
    let mut candidate = entry.candidate;
    let command = choose_program(&candidate.subject.name.lossy(), &entry.programs, program);
    candidate.command = command.map(|command| [&command[..], args].concat());
    let interpreter = match candidate.ecosystem {
        Some(Ecosystem::Pypi) => format!("{}/bin/python", candidate.mount_point),
        _ => entry.interpreter.display().to_string(),
    };
    candidate.library = Some(Library { interpreter, programs: entry.programs });
    candidate.subject.source = source.into();
    candidate.subject.version = Some(entry.version.into());
    candidate
}
