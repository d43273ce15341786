//! Writes a folder as an OCI layout of one layer, with nothing in it of the time or the user.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use data_encoding::HEXLOWER;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::error::{At, Result};
use crate::files;
use crate::oci::layout::{MARKER, blob_name};
use crate::oci::reference::Digest;

/// 1980, since a build may put these files in a zip, which knows no earlier date.
const MODIFIED: u64 = 315_619_200;

/// Gives the manifest's digest. An image that `out` already holds stays until the index is replaced.
pub fn layout(root: &Path, settings: &Value, out: &Path) -> Result<Digest> {
    let draft = root.with_file_name("blob");
    files::write(&out.join(MARKER), json!({"imageLayoutVersion": "1.0.0"}).to_string())?;
    let store = |kind: &str| -> Result<(Digest, Value)> {
        let digest = Digest::from_hex(&files::sha256_of(&draft)?);
        let blob = out.join(blob_name(&digest));
        files::make_parent(&blob)?;
        let size = fs::copy(&draft, &blob).at(&blob)?;
        let descriptor = json!({"mediaType": media_type(kind), "digest": digest, "size": size});
        Ok((digest, descriptor))
    };
    let store_json =
        |kind, document: Value| files::write(&draft, document.to_string()).and_then(|()| store(kind));

    let diff_id = layer(root, &draft).at(&draft)?;
    let (_, layer) = store("layer.v1.tar+gzip")?;
    let rootfs = json!({"type": "layers", "diff_ids": [diff_id]});
    let config = json!({"architecture": "amd64", "os": "linux", "config": settings, "rootfs": rootfs});
    let (_, config) = store_json("config.v1+json", config)?;
    let kind = "manifest.v1+json";
    let manifest =
        json!({"schemaVersion": 2, "mediaType": media_type(kind), "config": config, "layers": [layer]});
    let (digest, manifest) = store_json(kind, manifest)?;
    let index =
        json!({"schemaVersion": 2, "mediaType": media_type("index.v1+json"), "manifests": [manifest]});
    files::write(&out.join("index.json"), index.to_string())?;
    Ok(digest)
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

struct Hashing<W>(W, Sha256);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.update(bytes);
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Gives the digest of the uncompressed tarball.
fn layer(root: &Path, to: &Path) -> io::Result<Digest> {
    let packed = GzEncoder::new(BufWriter::new(File::create(to)?), Compression::fast());
    let mut tarball = tar::Builder::new(Hashing(packed, Sha256::new()));
    append(&mut tarball, root, Path::new(""))?;
    let Hashing(packed, hasher) = tarball.into_inner()?;
    packed.finish()?.flush()?;
    Ok(Digest::from_hex(&HEXLOWER.encode(&hasher.finalize())))
}

fn append(tarball: &mut tar::Builder<impl Write>, folder: &Path, within: &Path) -> io::Result<()> {
    for (path, kind) in files::children(folder) {
        let (name, mut header) = (within.join(files::name(&path)), tar::Header::new_gnu());
        header.set_metadata_in_mode(&path.symlink_metadata()?, tar::HeaderMode::Deterministic);
        header.set_mtime(MODIFIED);
        if kind.is_symlink() {
            tarball.append_link(&mut header, &name, fs::read_link(&path)?)?;
        } else if kind.is_dir() {
            tarball.append_data(&mut header, &name, io::empty())?;
            append(tarball, &path, &name)?;
        } else {
            tarball.append_data(&mut header, &name, File::open(&path)?)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_depends_on_the_content_alone() {
        let digest = |names: [&str; 2], content: &str, age: u64| {
            let folder = tempfile::tempdir().unwrap();
            for file in names.map(|name| folder.path().join("root").join(name)) {
                files::write(&file, content).unwrap();
                File::open(file)
                    .unwrap()
                    .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(age))
                    .unwrap();
            }
            layout(&folder.path().join("root"), &json!({}), &folder.path().join("out")).unwrap()
        };
        assert_eq!(digest(["a/b", "c"], "same", 1), digest(["c", "a/b"], "same", 99));
        assert_ne!(digest(["a/b", "c"], "same", 1), digest(["a/b", "c"], "other", 1));
    }
}
