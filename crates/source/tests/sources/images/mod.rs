//! Images from a layout and from an archive.

mod making;
mod pulling;

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;
use tar::EntryType::{Char, Directory, Fifo, GNULongName, Link, Regular, Symlink};

use crate::lab::{Lab, sealed};
use crate::registry::gzip;
use making::{Made, digest, file, member, server};

fn listing(lab: &Lab, source: &str) -> String {
    let root = lab.offline(source).unwrap().image.unwrap().root;
    lab.shell(&format!(
        "cd {} && find . -mindepth 1 ! -type d -printf '%P\\n' | sort | xargs",
        root.display()
    ))
}

#[test]
fn layers_of_each_compression_are_applied_with_their_whiteouts() {
    sealed(|lab| {
        let lower = ["gone/a", "emptied/a", "emptied/deep/b", "usr/lib/a", "kept"]
            .map(|name| file(name, ""))
            .concat();
        let lower = [lower, member("lib", Symlink, "/usr/lib"), server()].concat();
        let upper = ["emptied/deep/new", "emptied/.wh..wh..opq", ".wh.gone", "lib/b", "lib/.wh.a", "/usr/c"];
        let upper = [upper.map(|name| file(name, "")).concat(), member("same", Link, "kept")].concat();
        let zstd =
            |bytes| ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest);
        let skipped = b"\x50\x2a\x4d\x18\x01\0\0\0x".to_vec();
        let frames = [zstd(&upper[..700]), skipped, zstd(&upper[700..])].concat();
        Made::packed(&[(&lower, gzip(&lower)), (&upper, frames)], json!({})).layout(lab, "image");
        assert_eq!(listing(lab, "image"), "app/server emptied/deep/new kept lib same usr/c usr/lib/b\n");
    });
}

#[test]
fn no_device_pipe_or_setuid_bit_is_unpacked() {
    sealed(|lab| {
        let layer =
            [server(), member("disk", Char, ""), member("pipe", Fifo, ""), member("shut", Directory, "")];
        Made::new(&[&layer.concat()], json!({})).layout(lab, "image");
        assert_eq!(listing(lab, "image"), "app/server\n");
        let root = lab.offline("image").unwrap().image.unwrap().root;
        assert_eq!(
            ["app/server", "shut"].map(|name| root.join(name).metadata().unwrap().mode() & 0o7777),
            [0o755; 2]
        );
    });
}

#[test]
fn hostile_layers_are_refused_and_write_nothing_outside() {
    sealed(|lab| {
        let victim = lab.write("outside/victim", "untouched").display().to_string();
        let outside = victim.trim_end_matches("/victim");
        let through =
            |target: &str, name: &str| [member("way", Symlink, target), file(name, "harm")].concat();
        let long_name = [making::header("x", GNULongName, "", 2 << 20), vec![b'a'; 2 << 20]].concat();
        for (layer, cause) in [
            (file("../../../../../../outside/victim", "harm"), "leads out"),
            (file(&victim, "harm"), "leads out"),
            (through(outside, "way/victim"), "leads out"),
            (through(outside, "way/.wh.victim"), "leads out"),
            (through("../../../../../../../../outside", "way/victim"), "leads out"),
            (through("way", "way/victim"), "leads out"),
            (member("hard", Link, &victim), "leads out"),
            (file(".wh...", ""), "leads out"),
            (making::header("huge", Regular, "", 1 << 40), "expands"),
            (long_name, "headers"),
        ] {
            Made::new(&[&layer], json!({})).layout(lab, "image");
            let error = lab.offline("image").unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        let readme = member("app/README.md", Symlink, &victim);
        let layer = [member("file", Symlink, &victim), file("file", "harm"), readme, server()].concat();
        Made::new(&[&layer], json!({"WorkingDir": "/app"})).layout(lab, "image");
        assert_eq!(lab.offline("image").unwrap().subject.documents.readme.lossy(), "");
        assert_eq!(
            lab.shell("ls outside; cat outside/victim; ls -A home/.cache/quaranta/*/tmp"),
            "victim\nuntouched"
        );
    });
}

#[test]
fn every_blob_is_checked_against_its_digest() {
    sealed(|lab| {
        let made = Made::new(&[&server()], json!({}));
        for blob in &made.blobs {
            made.layout(lab, "image");
            lab.write(&format!("image/blobs/{}", digest(blob).replace(':', "/")), [blob, &b" "[..]].concat());
            assert!(lab.offline("image").unwrap_err().to_string().contains("has the digest"));
        }
        Made::packed(&[(&server(), file("other", ""))], json!({})).layout(lab, "image");
        assert!(lab.offline("image").unwrap_err().to_string().contains("the content of layer 1"));
        made.layout(lab, "image");
        assert!(
            lab.offline(&format!("image@{}", digest(b""))).unwrap_err().to_string().contains(&made.digest())
        );
        assert!(lab.offline(&format!("oci:./image@{}", made.digest())).is_ok());
    });
}

#[test]
fn both_forms_of_docker_save_give_the_images_settings() {
    sealed(|lab| {
        let layer =
            [server(), file("venv/certifi/cacert.pem", ""), file("jdk/lib/security/cacerts", "")].concat();
        let settings = json!({"Entrypoint": ["server"], "Cmd": ["stdio"], "WorkingDir": "/app",
            "Env": ["PATH=/app", "NOTES_API_KEY="], "User": "1000"});
        let made = Made::new(&[&layer, &layer], settings);
        made.layout(lab, "new");
        lab.write("old/a/layer.tar", &layer);
        lab.write("old/config.json", &made.blobs[2]);
        let saved = json!([{"Config": "config.json", "Layers": ["a/layer.tar", "b/layer.tar"]}]);
        lab.write("old/manifest.json", saved.to_string());
        let pack = "mkdir old/b; ln -s ../a/layer.tar old/b; tar -C new -cf new.tar .; \
                    tar -C old -czf old.tar.gz manifest.json config.json a b";
        assert_eq!(lab.shell(pack), "");
        for archive in ["new.tar", "old.tar.gz", "oci-archive:new.tar", "docker-archive:old.tar.gz"] {
            let candidate = lab.offline(archive).unwrap();
            assert_eq!(candidate.command.unwrap(), ["/app/server", "stdio"]);
            assert_eq!((candidate.cwd.as_deref(), &*candidate.mount_point), (Some("/app"), "/app"));
            assert_eq!(candidate.key_names, ["NOTES_API_KEY"]);
            assert_eq!(candidate.ca_bundles, ["/venv/certifi/cacert.pem", "/jdk/lib/security/cacerts"]);
            assert!(candidate.gaps.is_empty(), "{:?}", candidate.gaps);
            fs::remove_dir_all(lab.root.join("home/.cache")).unwrap();
        }
    });
}

#[test]
fn what_an_image_keeps_in_its_home_is_a_gap() {
    sealed(|lab| {
        for (name, gaps) in [(".bashrc", 0), (".notes", 1)] {
            let layer = [server(), file(&format!("home/app/{name}"), "")].concat();
            Made::new(&[&layer], json!({"User": "app", "WorkingDir": "/app"})).layout(lab, name);
            assert_eq!(lab.offline(&format!("./{name}")).unwrap().gaps.len(), gaps, "{name}");
        }
    });
}
