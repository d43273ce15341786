//! Gets a candidate ready for its boxes, running none of it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use quaranta_record::{Canary, Remark, Subject};
use quaranta_source::{Candidate, Image, Source};

use crate::scratch::{Scratch, copy_tree};
use crate::{Error, Fetching, Watcher};

pub(crate) struct Prepared {
    pub(crate) candidate: Candidate,
    /// What took the place of a traced folder's real secrets.
    pub(crate) stand_ins: Vec<Canary>,
    /// Why the image that was asked for cannot run it.
    pub(crate) misfit: Option<Remark>,
    scratch: Scratch,
}

/// Downloads, verifies and caches `source`.
pub fn fetch(source: &Source, fetching: &Fetching, watcher: &dyn Watcher) -> Result<Subject, Error> {
    Ok(Prepared::new(source, fetching, &[], 0, watcher)?.candidate.subject)
}

/// Each is searched for in all that a run sends.
const MOST_STAND_INS: usize = 1000;

#[derive(Default)]
struct StandIns {
    values: BTreeMap<[String; 2], String>,
    canaries: Vec<Canary>,
}

impl StandIns {
    fn value(&mut self, seed: u64, name: &str, path: &str) -> String {
        let mut place = [name, path].map(String::from);
        if self.values.len() >= MOST_STAND_INS && !self.values.contains_key(&place) {
            place = ["SECRET", "the project"].map(String::from);
        }
        let mint = |[name, path]: &[String; 2]| {
            let (value, canary) = quaranta_world::stand_in(seed, name, path);
            self.canaries.push(canary);
            value
        };
        self.values.entry(place).or_insert_with_key(mint).clone()
    }
}

impl Prepared {
    pub(crate) fn new(
        source: &Source,
        fetching: &Fetching,
        args: &[String],
        seed: u64,
        watcher: &dyn Watcher,
    ) -> Result<Self, Error> {
        let scratch = Scratch::create().map_err(|error| {
            Error::new(format!("cannot make a temporary folder: {error}"))
                .with_hint("set TMPDIR to a folder that you can write to")
        })?;
        let stand_ins = RefCell::new(StandIns::default());
        let options = quaranta_source::Options {
            offline: fetching.offline,
            no_deps: fetching.no_deps,
            no_images: fetching.image.is_some(),
            sha256: fetching.sha256.clone(),
            lock: fetching.lock.as_deref(),
            side_cache: fetching.side_cache.as_deref(),
            args: args.to_vec(),
            progress: &|text| watcher.progress(None, text),
            stand_in: &|name, path| stand_ins.borrow_mut().value(seed, name, path),
            ..quaranta_source::Options::new(scratch.path())
        };
        let image = fetching.image.as_deref().map(|name| Image::pinned(name, &options)).transpose()?;
        let mut candidate = quaranta_source::prepare(source, &options)?;
        let misfit = image.and_then(|image| image.adopt(&mut candidate).err());
        let misfit = misfit.map(|why| Remark::new(why.to_string()).with_hint(why.hint().unwrap_or_default()));
        candidate.subject.lock = candidate.lock.as_str().into();
        candidate.subject.tree = Some(candidate.tree_digest.clone());
        Ok(Self { candidate, stand_ins: stand_ins.take().canaries, misfit, scratch })
    }

    /// Lets the boxes change their view of the trees. One in another user's cache is copied first.
    pub(crate) fn hand_over(&mut self) -> Result<(), Error> {
        let image = self.candidate.image.as_mut().map(|image| &mut image.root);
        for (number, tree) in image.into_iter().chain([&mut self.candidate.tree]).enumerate() {
            if !quaranta_sandbox::hand_over(tree) {
                let copy = self.scratch.path().join(format!("own-copy-{number}"));
                copy_tree(tree, &copy)
                    .map_err(|error| Error::new(format!("cannot copy {}: {error}", tree.display())))?;
                quaranta_sandbox::hand_over(&copy);
                *tree = copy;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_one_canary_and_those_past_the_limit_share_one() {
        let mut stand_ins = StandIns::default();
        let mut value = |number: usize| stand_ins.value(1, &format!("KEY_{number}"), "/a/.env");
        let values = Vec::from_iter((0..MOST_STAND_INS + 2).chain([0]).map(&mut value));
        assert!(values[0] != values[1] && values.last() == values.first());
        assert_eq!(values[MOST_STAND_INS], values[MOST_STAND_INS + 1]);
        assert_eq!(stand_ins.canaries.len(), MOST_STAND_INS + 1);
    }
}
