//! Images from a real registry on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use data_encoding::{BASE64, BASE64URL_NOPAD};
use quaranta_source::{Options, Source, prepare};
use serde_json::{Value, json};

use super::making::{MANIFEST, Made, descriptor, digest, file, server};
use crate::lab::{Lab, sealed};

const HOST: &str = "127.0.0.1:5000";
const IMAGE: &str = "oci:127.0.0.1:5000/acme/notes:1";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const LOGIN: &str = "reader:made-up-password";
const LOGIN_HASHED: &str = "reader:$2b$04$pUmLnIWgDX.19V2D4YhEhOcFSPB5t4C6aOEMCWny/aZq6uM/yeGxq";

struct Registry(Child);

impl Registry {
    /// `http` and `auth` are those sections of its settings.
    fn start(lab: &Lab, mut http: Value, auth: Value) -> Self {
        http["addr"] = HOST.into();
        let storage = json!({"filesystem": {"rootdirectory": lab.root.join("storage")}});
        let mut settings = json!({"version": "0.1", "storage": storage, "http": http});
        if !auth.is_null() {
            settings["auth"] = auth;
        }
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(lab.write("registry.yml", settings.to_string())).stdout(Stdio::null());
        let child = command.stderr(Stdio::null()).spawn();
        let registry = Self(child.expect("`docker-registry` is missing\nhint: scripts/test installs it"));
        let is_up = |_| {
            TcpStream::connect(HOST).inspect_err(|_| std::thread::sleep(Duration::from_millis(50))).is_ok()
        };
        assert!((0..1200).any(is_up), "the registry did not start");
        registry
    }

    fn open(lab: &Lab) -> Self {
        Self::start(lab, json!({}), Value::Null)
    }

    fn put(lab: &Lab, address: &str, kind: &str, content: &[u8]) {
        lab.write("upload", content);
        assert_eq!(lab.shell(&format!("curl -fsS -T upload -H 'Content-Type: {kind}' \"{address}\"")), "");
    }

    fn push(&self, lab: &Lab, made: &Made, tag: &str) {
        let base = format!("http://{HOST}/v2/acme/notes");
        for blob in &made.blobs[..made.blobs.len() - 1] {
            let place = format!("$(curl -fsS -X POST -w '%header{{location}}' {base}/blobs/uploads/)");
            Self::put(lab, &format!("{place}&digest={}", digest(blob)), "application/octet-stream", blob);
        }
        Self::put(lab, &format!("{base}/manifests/{tag}"), MANIFEST, made.manifest());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn image(name: &str) -> Made {
    Made::new(&[&server(), &file(name, "")], json!({"Cmd": ["/app/server"]}))
}

fn hint(lab: &Lab, source: &str) -> String {
    lab.prepare(source).unwrap_err().hint().unwrap().into()
}

fn make_certificate(lab: &Lab) {
    lab.shell(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=registry.test -keyout key.pem -out cert.pem \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
}

#[test]
fn a_tag_is_resolved_through_an_index_and_then_serves_offline() {
    sealed(|lab| {
        let registry = Registry::open(lab);
        let index = |architectures: &[&str], tag: &str| {
            let entries = architectures.iter().map(|architecture| {
                registry.push(lab, &image(architecture), architecture);
                let mut entry = descriptor(MANIFEST, image(architecture).manifest());
                entry["platform"] = json!({"os": "linux", "architecture": architecture});
                entry
            });
            let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": Vec::from_iter(entries)})
                .to_string();
            Registry::put(
                lab,
                &format!("http://{HOST}/v2/acme/notes/manifests/{tag}"),
                INDEX,
                index.as_bytes(),
            );
            digest(index.as_bytes())
        };
        let pinned = format!("oci:{HOST}/acme/notes@{}", index(&["arm64", "amd64"], "1"));
        assert!(lab.offline(IMAGE).unwrap_err().to_string().contains("cache does not hold"));
        let candidate = lab.prepare(IMAGE).unwrap();
        assert_eq!((&*candidate.subject.source.lossy(), candidate.subject.floating), (&*pinned, true));
        assert!(candidate.image.unwrap().root.join("amd64").exists());

        index(&["arm64"], "10");
        assert!(lab.prepare(&format!("{IMAGE}0")).unwrap_err().to_string().contains("only for linux/arm64"));
        assert!(hint(lab, &format!("{IMAGE}1")).contains("tag"));
        registry.push(lab, &image("moved"), "1");
        assert!(lab.prepare(IMAGE).unwrap().image.unwrap().root.join("moved").exists());
        drop(registry);
        assert!(lab.offline(IMAGE).unwrap().image.unwrap().root.join("moved").exists());
        assert!(lab.offline(&pinned).unwrap().image.unwrap().root.join("amd64").exists());
    });
}

#[test]
fn a_lock_holds_an_image_that_is_named_with_no_version() {
    sealed(|lab| {
        let (registry, name) = (Registry::open(lab), format!("oci:{HOST}/acme/notes"));
        registry.push(lab, &image("first"), "latest");
        let lock = lab.prepare(&name).unwrap().lock;
        ["latest", "2"].into_iter().for_each(|tag| registry.push(lab, &image("second"), tag));
        assert_ne!(lab.prepare(&name).unwrap().lock, lock);
        let locked = |name: &str, offline| {
            let options = Options { lock: Some(&lock), offline, ..lab.options() };
            prepare(&Source::parse(name).unwrap(), &options).unwrap().lock
        };
        assert_eq!(locked(&name, true), lock);
        assert_ne!(locked(&format!("{name}:2"), false), lock);
    });
}

#[test]
fn what_a_registry_sends_is_checked() {
    sealed(|lab| {
        let (registry, made) = (Registry::open(lab), image("a"));
        registry.push(lab, &made, "1");
        let hex = digest(&made.blobs[0]).replace("sha256:", "");
        lab.write(
            &format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]),
            "other bytes",
        );
        assert!(lab.prepare(IMAGE).unwrap_err().to_string().contains("layer 1 has the digest"));
    });
}

#[test]
fn a_private_ca_and_a_stored_login_are_used() {
    sealed(|lab| {
        Registry::open(lab).push(lab, &image("a"), "1");
        make_certificate(lab);
        let tls = json!({"tls": {"certificate": "cert.pem", "key": "key.pem"}});
        let auth = json!({"htpasswd": {"realm": "test", "path": lab.write("htpasswd", LOGIN_HASHED)}});
        let _registry = Registry::start(lab, tls, auth);
        assert!(hint(lab, IMAGE).contains("SSL_CERT_FILE"));
        lab.shell("cp cert.pem $SSL_CERT_FILE");
        assert!(hint(lab, IMAGE).contains("docker login"));
        let logins = json!({"auths": {HOST: {"auth": BASE64.encode(LOGIN.as_bytes())}}});
        lab.write("home/.docker/config.json", logins.to_string());
        assert_eq!(lab.prepare(IMAGE).unwrap().command.unwrap(), ["/app/server"]);
    });
}

/// A token for the repository, signed with `key.pem`.
fn token(lab: &Lab) -> String {
    let certificate = lab.shell("openssl x509 -in cert.pem -outform der | base64 -w0");
    let access = json!([{"type": "repository", "name": "acme/notes", "actions": ["pull"]}]);
    let claims = json!({"iss": "test", "aud": "test", "exp": u32::MAX, "access": access});
    let parts = [json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]}), claims];
    let signed = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    let signature =
        lab.shell(&format!("printf {signed} | openssl dgst -sha256 -sign key.pem | basenc --base64url -w0"));
    format!("{signed}.{}", signature.trim_end_matches('='))
}

#[test]
fn a_helpers_login_is_traded_for_a_token() {
    sealed(|lab| {
        Registry::open(lab).push(lab, &image("a"), "1");
        make_certificate(lab);
        let (issuer, token) = (TcpListener::bind("127.0.0.1:5001").unwrap(), token(lab));
        std::thread::spawn(move || {
            for mut client in issuer.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let request: String = lines.take_while(|line| !line.is_empty()).collect();
                let wanted = [
                    &BASE64.encode(LOGIN.as_bytes()),
                    "scope=repository%3Aacme%2Fnotes%3Apull",
                    "service=test",
                ];
                let status = if wanted.iter().all(|part| request.contains(part)) { 200 } else { 401 };
                let _ = write!(
                    client,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{}",
                    json!({"token": token})
                );
            }
        });
        let auth = json!({"token": {"realm": "http://127.0.0.1:5001/token", "service": "test", "issuer": "test",
            "rootcertbundle": "cert.pem"}});
        let _registry = Registry::start(lab, json!({}), auth);
        assert!(hint(lab, IMAGE).contains("docker login"));

        let (user, password) = LOGIN.split_once(':').unwrap();
        let answer = json!({"Username": user, "Secret": password});
        lab.write(
            "bin/docker-credential-test",
            format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {HOST}' ] && echo '{answer}'"),
        );
        lab.shell("chmod +x bin/*");
        lab.write("home/.docker/config.json", json!({"credHelpers": {HOST: "test"}}).to_string());
        assert_eq!(lab.prepare(IMAGE).unwrap().command.unwrap(), ["/app/server"]);
    });
}
