//! Puts images together, past the checks that real tools make.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use crate::lab::Lab;
use crate::registry::gzip;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// With the setuid and setgid bits, and no right to read.
pub fn header(name: &str, kind: EntryType, target: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(0o6377);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

pub fn member(name: &str, kind: EntryType, target: &str) -> Vec<u8> {
    header(name, kind, target, 0)
}

pub fn file(name: &str, content: &str) -> Vec<u8> {
    let mut bytes = [header(name, EntryType::Regular, "", content.len() as u64), content.into()].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

pub fn server() -> Vec<u8> {
    file("app/server", "a program")
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

pub fn descriptor(kind: &str, blob: &[u8]) -> Value {
    json!({"mediaType": kind, "digest": digest(blob), "size": blob.len()})
}

pub struct Made {
    /// The layers, the configuration and the manifest.
    pub blobs: Vec<Vec<u8>>,
}

impl Made {
    pub fn new(layers: &[&[u8]], settings: Value) -> Self {
        Self::packed(&layers.iter().map(|layer| (*layer, gzip(layer))).collect::<Vec<_>>(), settings)
    }

    /// Each layer as it is unpacked, and as it is stored.
    pub fn packed(layers: &[(&[u8], Vec<u8>)], settings: Value) -> Self {
        let ids: Vec<_> = layers.iter().map(|(layer, _)| digest(layer)).collect();
        let config =
            json!({"os": "linux", "architecture": "amd64", "config": settings, "rootfs": {"diff_ids": ids}});
        let mut blobs: Vec<_> = layers.iter().map(|(_, stored)| stored.clone()).collect();
        let layers: Vec<_> =
            blobs.iter().map(|it| descriptor("application/vnd.oci.image.layer.v1.tar", it)).collect();
        blobs.push(config.to_string().into());
        let config = descriptor("application/vnd.oci.image.config.v1+json", config.to_string().as_bytes());
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        blobs.push(manifest.to_string().into());
        Self { blobs }
    }

    pub fn manifest(&self) -> &[u8] {
        self.blobs.last().unwrap()
    }

    pub fn digest(&self) -> String {
        digest(self.manifest())
    }

    pub fn layout(&self, lab: &Lab, folder: &str) {
        for blob in &self.blobs {
            lab.write(&format!("{folder}/blobs/{}", digest(blob).replace(':', "/")), blob);
        }
        lab.write(&format!("{folder}/oci-layout"), r#"{"imageLayoutVersion": "1.0.0"}"#);
        let index = json!({"schemaVersion": 2, "manifests": [descriptor(MANIFEST, self.manifest())]});
        lab.write(&format!("{folder}/index.json"), index.to_string());
    }
}
