//! Images on disk: an OCI layout, or what older releases of `docker save` write.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::manifest::{self, DOCUMENT_CAP, Descriptor, Manifest, Store};
use super::reference::Digest;
use crate::error::Result;
use crate::files::pattern;
use crate::{SourceError, archive, files};

pub const MARKER: &str = "oci-layout";

/// Whether this is a layout, or an archive that starts as those of images do.
pub fn is_image(path: &Path) -> bool {
    let top = pattern!(
        r"^(blobs/|blobs$|oci-layout$|(index|manifest)\.json$|repositories$|(sha256:)?[0-9a-f]{64})"
    );
    path.join(MARKER).is_file()
        || archive::first_member(path).is_some_and(|name| top.is_match(&name.to_string_lossy()))
}

pub struct Layout<'a>(pub &'a Path);

/// An entry of `docker save`'s `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: PathBuf,
    layers: Vec<PathBuf>,
}

/// An image that has no manifest, and goes by the digest of its configuration.
pub struct Bare {
    pub config: Vec<u8>,
    pub layers: Vec<PathBuf>,
}

impl Layout<'_> {
    fn file(&self, name: &Path) -> Result<PathBuf> {
        let found = files::confined(name).map(|name| self.0.join(name)).filter(|path| path.is_file());
        found.ok_or_else(|| {
            SourceError::new(format!("the image lacks {}", name.display()))
                .with_hint("an image on disk is a whole OCI layout, or an archive from `docker save`")
        })
    }

    fn read(&self, name: impl AsRef<Path>) -> Result<Vec<u8>> {
        Ok(files::head(&self.file(name.as_ref())?, DOCUMENT_CAP).unwrap_or_default())
    }

    pub fn is_bare(&self) -> bool {
        !self.0.join("index.json").exists()
    }

    /// The `wanted` entry of the index, else the only one.
    pub fn choose(&self, wanted: Option<&Digest>) -> Result<Digest> {
        let index: Manifest = manifest::parse("index.json", &self.read("index.json")?)?;
        let entries = index.manifests.unwrap_or_default();
        choose(manifest::runnable(&entries)?.iter().map(|entry| entry.digest.clone()).collect(), wanted)
    }

    pub fn bare(&self, wanted: Option<&Digest>) -> Result<Bare> {
        let saved: Vec<Saved> = manifest::parse("manifest.json", &self.read("manifest.json")?)?;
        let digest_of = |image: &Saved| self.read(&image.config).map(Digest::of);
        let digests = saved.iter().take(256).map(digest_of).collect::<Result<Vec<_>>>()?;
        let chosen = choose(digests.clone(), wanted)?;
        let image = &saved[digests.iter().position(|digest| *digest == chosen).unwrap_or(0)];
        // A layer that recurs is saved as a link, which was not unpacked; it is found by its digest.
        let layers = image.layers.iter().map(|layer| self.file(layer).unwrap_or_default()).collect();
        Ok(Bare { config: self.read(&image.config)?, layers })
    }
}

fn choose(mut offered: Vec<Digest>, wanted: Option<&Digest>) -> Result<Digest> {
    offered.sort_by(|a, b| a.hex().cmp(b.hex()));
    offered.dedup();
    match (&offered[..], wanted) {
        (_, Some(wanted)) if offered.contains(wanted) => Ok(wanted.clone()),
        ([only], _) => wanted.unwrap_or(only).check("the image", only).map(|()| only.clone()),
        ([], _) => Err(SourceError::new("it holds no image").with_hint("save the image again")),
        _ => {
            let listed: Vec<_> = offered.iter().map(Digest::to_string).collect();
            Err(SourceError::new(format!("it holds {} images: {}", listed.len(), listed.join(", ")))
                .with_hint("name one of them, as in oci:./PATH@sha256:..."))
        }
    }
}

pub fn blob_name(digest: &Digest) -> PathBuf {
    Path::new("blobs/sha256").join(digest.hex())
}

impl Store for Layout<'_> {
    fn manifest(&mut self, digest: &Digest) -> Result<Vec<u8>> {
        self.read(blob_name(digest))
    }

    fn blob(&mut self, blob: &Descriptor) -> Result<PathBuf> {
        self.file(&blob_name(&blob.digest))
    }
}
