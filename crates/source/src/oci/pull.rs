//! Gets an image into the cache. Unpacked images are kept by the digest of their configuration,
//! which names each of their layers.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::manifest::{self, Config, Settings, Store};
use super::reference::{Digest, Place, Reference, Repository};
use super::registry::Registry;
use super::rootfs::RootFs;
use crate::archive::{self, Budget};
use crate::cache::{self, Entry, Shelf};
use crate::error::{At, Result};
use crate::files::pattern;
use crate::{Candidate, Options, SourceError, files};

const MAX_BYTES: u64 = 32 << 30;
const MAX_MEMBERS: usize = 2_000_000;
/// Each takes a mount in the box.
const MAX_TRUST_STORES: usize = 200;
/// Beside an entry's tree.
const CONFIG_FILE: &str = "config.json";

pub struct Unpacked {
    pub root: PathBuf,
    pub digest: Digest,
    pub settings: Settings,
    pub trust_stores: Vec<String>,
}

/// What a reference or an archive was last found to stand for.
#[derive(Serialize, Deserialize)]
struct Found {
    digest: Digest,
    config: Digest,
}

pub fn pull(reference: &Reference, options: &Options) -> Result<Unpacked> {
    let wanted = reference.digest.as_ref();
    let (found, names) = match &reference.place {
        Place::Path(path) if path.is_dir() => (from_layout(path, wanted, options)?, Vec::new()),
        Place::Path(path) => {
            let name = format!("{} {wanted:?}", files::sha256_of(path)?);
            match recall(&name, options) {
                Some(unpacked) => return Ok(unpacked),
                None => (from_archive(path, wanted, options)?, vec![name]),
            }
        }
        Place::Registry(repository) => {
            let name = reference.to_string();
            match recall(&name, options).filter(|_| options.offline || wanted.is_some()) {
                Some(unpacked) => return Ok(unpacked),
                None if options.offline => return Err(cache::offline_miss(&name)),
                None => {
                    options.report(format!("fetching {name}"));
                    let found = from_registry(repository, wanted, options)?;
                    let pinned = reference.pinned(&found.digest);
                    (found, vec![name, pinned])
                }
            }
        }
    };
    for name in names {
        // A cache that cannot be written only costs the next run its time.
        let _ = remember(&name, &found, options);
    }
    load(&found, options).ok_or_else(|| SourceError::new(format!("{reference} vanished from the cache")))
}

fn from_registry(repository: &Repository, wanted: Option<&Digest>, options: &Options) -> Result<Found> {
    let staging = Shelf::of_image(options, "downloads").stage()?;
    let mut registry = Registry::new(repository, staging.workspace()?.join("blob"))?;
    let digest = wanted.cloned().map_or_else(|| registry.current_digest(), Ok)?;
    from_store(&mut registry, digest, options)
}

fn from_archive(path: &Path, wanted: Option<&Digest>, options: &Options) -> Result<Found> {
    options.report(format!("unpacking {}", files::name(path)));
    let staging = Shelf::of_image(options, "downloads").stage()?;
    let folder = staging.workspace()?;
    archive::unpack(path, |member| Some(folder.join(member)))?;
    from_layout(&folder, wanted, options)
}

fn from_layout(folder: &Path, wanted: Option<&Digest>, options: &Options) -> Result<Found> {
    let mut layout = Layout(folder);
    if !layout.is_bare() {
        let digest = layout.choose(wanted)?;
        return from_store(&mut layout, digest, options);
    }
    let image = layout.bare(wanted)?;
    let ids = Config::parse(&image.config)?.rootfs.diff_ids;
    let sizes: Vec<_> = image.layers.iter().map(|layer| layer.metadata().map_or(0, |it| it.len())).collect();
    let config = unpack(&image.config, &sizes, options, |number| {
        let mut same = image.layers.iter().zip(&ids).filter(|(_, id)| **id == ids[number]);
        let found = same.find(|(layer, _)| layer.is_file()).map(|(layer, _)| layer.clone());
        found.ok_or_else(|| SourceError::new(format!("the image lacks layer {}", number + 1)))
    })?;
    Ok(Found { digest: config.clone(), config })
}

fn from_store(store: &mut dyn Store, digest: Digest, options: &Options) -> Result<Found> {
    let image = manifest::follow(store, &digest)?;
    let sizes: Vec<_> = image.layers.iter().map(|layer| layer.size).collect();
    let config = unpack(&image.config, &sizes, options, |number| {
        let (layer, what) = (&image.layers[number], format!("layer {}", number + 1));
        let file = store.blob(layer)?;
        layer.digest.check(&what, &Digest::from_hex(&files::sha256_of(&file)?))?;
        Ok(file)
    })?;
    Ok(Found { digest, config })
}

/// Unpacks the layers, unless the cache has them, and gives the configuration's digest.
fn unpack(
    config: &[u8],
    sizes: &[u64],
    options: &Options,
    mut layer: impl FnMut(usize) -> Result<PathBuf>,
) -> Result<Digest> {
    let (digest, Config { rootfs, config: settings, .. }) = (Digest::of(config), Config::parse(config)?);
    if rootfs.diff_ids.len() != sizes.len() {
        return Err(SourceError::new("the image's manifest and configuration list different layers")
            .with_hint("it is damaged; build it again"));
    }
    if sizes.iter().fold(0u64, |sum, size| sum.saturating_add(*size)) > MAX_BYTES {
        return Err(SourceError::new(format!("the image is larger than {} GiB", MAX_BYTES >> 30)));
    }
    Shelf::of_image(options, digest.hex()).get_or_build(|staging| {
        let tree = staging.tree();
        let (root, mut budget) = (RootFs(&tree), Budget::new(MAX_BYTES, MAX_MEMBERS));
        for (number, id) in rootfs.diff_ids.iter().enumerate() {
            let what = format!("layer {}", number + 1);
            options.report(format!("unpacking {what} of {}", sizes.len()));
            let path = layer(number)?;
            let file = files::open(&path).at(&path)?;
            budget.allow(file.metadata().at(&path)?.len());
            let found = root.apply(file, &mut budget).map_err(|error| archive::refused(&what, &error))?;
            id.check(&format!("the content of {what}"), &found)?;
        }
        let settings = settings.unwrap_or_default();
        for folder in
            settings.working_dir.into_iter().chain(settings.volumes.unwrap_or_default().into_keys().take(64))
        {
            // As an engine does. If it fails, the server will say what it lacks.
            let _ = root
                .resolve(&folder)
                .filter(|path| !path.exists())
                .map(|_| root.make_folder(folder.as_ref()));
        }
        files::write(&tree.with_file_name(CONFIG_FILE), config)?;
        let mut candidate = Candidate::new(tree.clone(), String::new());
        candidate.ca_bundles = trust_stores(root);
        let (programs, version, sha256) = (Default::default(), String::new(), digest.hex().into());
        Ok(Entry { candidate, programs, version, sha256, interpreter: "/".into() })
    })?;
    Ok(digest)
}

fn trust_stores(root: RootFs) -> Vec<String> {
    let store = pattern!(
        r"/(cacerts?\.(pem|txt)|security/cacerts|(tls-)?ca-(bundle|certificates)\.(crt|pem)|ssl/cert\.pem|_credentials/roots\.pem)$"
    );
    let all = files::files_under(root.0, |_| true).into_iter().map(|file| root.in_box(&file));
    all.filter(|path| store.is_match(path)).take(MAX_TRUST_STORES).collect()
}

fn load(found: &Found, options: &Options) -> Option<Unpacked> {
    let Candidate { tree, ca_bundles, .. } =
        Shelf::of_image(options, found.config.hex()).entries().next()?.candidate;
    let settings =
        Config::parse(&fs::read(tree.with_file_name(CONFIG_FILE)).ok()?).ok()?.config.unwrap_or_default();
    Some(Unpacked { root: tree, digest: found.digest.clone(), settings, trust_stores: ca_bundles })
}

fn note(name: &str, options: &Options) -> Option<PathBuf> {
    Some(Shelf::of_image(options, "names").folder()?.join(files::sha256(name)))
}

fn recall(name: &str, options: &Options) -> Option<Unpacked> {
    load(&serde_json::from_slice(&fs::read(note(name, options)?).ok()?).ok()?, options)
}

fn remember(name: &str, found: &Found, options: &Options) -> Option<()> {
    let (note, staging) = (note(name, options)?, Shelf::of_image(options, "names").stage().ok()?);
    let draft = staging.tree().join("note");
    files::write(&draft, serde_json::to_vec(found).ok()?).and_then(|()| files::make_parent(&note)).ok()?;
    fs::rename(draft, note).ok()
}
