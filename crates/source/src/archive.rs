//! Unpacks tarballs and zip files that may be hostile. No link is ever made.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;

use crate::error::{At, Result};
use crate::{SourceError, files};

const MAX_MEMBERS: usize = 200_000;
const MAX_BYTES: u64 = 8 << 30;
/// An archive may grow by this factor, or to `ALWAYS_ALLOWED`, whichever is more.
const MAX_GROWTH: u64 = 100;
const ALWAYS_ALLOWED: u64 = 64 << 20;

/// Calls `each` with the path, the executable bit and the content of every regular file.
pub fn for_each_file(
    archive: &Path,
    mut each: impl FnMut(&Path, bool, &mut dyn Read) -> io::Result<()>,
) -> Result<()> {
    let file = files::open(archive).at(archive)?;
    let size = file.metadata().at(archive)?.len();
    let limit = size.saturating_mul(MAX_GROWTH).clamp(ALWAYS_ALLOWED, MAX_BYTES);
    let mut budget = Budget { limit, bytes: 0, members: 0 };
    let read = match files::head(archive, 2).as_deref() {
        Some(b"PK") => read_zip(file, &mut budget, &mut each),
        Some(b"\x1f\x8b") => read_tar(file, &mut budget, &mut each),
        _ => Err(io::Error::other("it is neither a zip file nor a gzipped tarball")),
    };
    read.map_err(|error| {
        SourceError::new(format!("refused {}: {error}", files::name(archive)))
            .with_hint("the archive is damaged, or was made to do harm; nothing of it was run")
    })
}

/// Writes each file where `place` says, or drops it.
pub fn unpack(archive: &Path, mut place: impl FnMut(&Path) -> Option<PathBuf>) -> Result<()> {
    for_each_file(archive, |member, executable, content| {
        let Some(path) = place(member) else { return Ok(()) };
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        io::copy(content, &mut File::create(&path)?)?;
        files::set_executable(&path, executable).map_err(io::Error::other)
    })
}

/// Unpacks what lies below the archive's top folder.
pub fn unpack_project(archive: &Path, into: &Path) -> Result<()> {
    unpack(archive, |member| {
        let rest: PathBuf = member.components().skip(1).collect();
        (!rest.as_os_str().is_empty()).then(|| into.join(rest))
    })
}

type Visitor<'a> = &'a mut dyn FnMut(&Path, bool, &mut dyn Read) -> io::Result<()>;

struct Budget {
    limit: u64,
    bytes: u64,
    members: usize,
}

impl Budget {
    fn admit(&mut self, name: &Path, size: u64) -> io::Result<PathBuf> {
        self.bytes = self.bytes.saturating_add(size);
        self.members += 1;
        if self.bytes > self.limit {
            return Err(io::Error::other(format!("it expands to more than {} MiB", self.limit >> 20)));
        }
        if self.members > MAX_MEMBERS {
            return Err(io::Error::other(format!("it has more than {MAX_MEMBERS} members")));
        }
        files::confined(name)
            .filter(|_| !name.components().any(|part| part == Component::ParentDir))
            .ok_or_else(|| leads_out(name))
    }
}

fn leads_out(name: &Path) -> io::Error {
    io::Error::other(format!("`{}` leads out of it", name.display()))
}

fn check_link(name: &Path, base: Option<&Path>, target: &Path) -> io::Result<()> {
    files::confined(base.unwrap_or(Path::new("")).join(target)).map(drop).ok_or_else(|| leads_out(name))
}

fn read_tar(file: File, budget: &mut Budget, each: Visitor) -> io::Result<()> {
    // Long names and extended headers count for no member, so the stream has a bound of its own.
    let mut archive = tar::Archive::new(MultiGzDecoder::new(file).take(budget.limit * 2));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = budget.admit(&entry.path()?, entry.size())?;
        let kind = entry.header().entry_type();
        if kind.is_symlink() || kind.is_hard_link() {
            let target = entry.link_name()?.unwrap_or_default();
            check_link(&name, name.parent().filter(|_| kind.is_symlink()), &target)?;
        } else if kind.is_file() || kind.is_contiguous() {
            let executable = entry.header().mode().is_ok_and(|mode| mode & 0o111 != 0);
            each(&name, executable, &mut entry)?;
        }
    }
    Ok(())
}

fn read_zip(file: File, budget: &mut Budget, each: Visitor) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index)?;
        names.push(budget.admit(Path::new(member.name()), member.size())?);
    }
    for (index, name) in names.iter().enumerate() {
        let mut member = archive.by_index(index)?;
        let (size, executable) = (member.size(), member.unix_mode().is_some_and(|mode| mode & 0o111 != 0));
        if member.is_symlink() {
            check_link(name, name.parent(), Path::new(&io::read_to_string(member.take(4096))?))?;
        } else if member.is_file() {
            let mut content = member.by_ref().take(size.saturating_add(1));
            each(name, executable, &mut content)?;
            if content.limit() == 0 {
                return Err(io::Error::other(format!("`{}` is larger than it claims", name.display())));
            }
        }
    }
    Ok(())
}
