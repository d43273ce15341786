//! A registry for npm and pip, and the archives that it serves.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use data_encoding::{BASE64, HEXLOWER};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

pub const REGISTRY: &str = "http://127.0.0.1:4873";
pub const ELSEWHERE: &str = "http://127.0.0.1:4874";

#[derive(Clone, Default)]
pub struct Listener {
    pages: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Listener {
    pub fn on(port: u16) -> Self {
        let (listener, socket) = (Self::default(), TcpListener::bind(("127.0.0.1", port)).unwrap());
        let shared = listener.clone();
        std::thread::spawn(move || {
            for mut stream in socket.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
                shared.requests.lock().unwrap().push(path.into());
                let page = shared.page(&path.replace("%2f", "/"));
                let (status, body) = (if page.is_some() { 200 } else { 404 }, page.unwrap_or_default());
                let fields = "Content-Type: text/html\r\nCache-Control: no-store\r\nConnection: close";
                let head =
                    format!("HTTP/1.1 {status} X\r\n{fields}\r\nContent-Length: {}\r\n\r\n", body.len());
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        listener
    }

    fn page(&self, path: &str) -> Option<Vec<u8>> {
        self.pages.lock().unwrap().get(path).cloned()
    }

    pub fn serve(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.pages.lock().unwrap().insert(path.into(), body.into());
    }

    pub fn requests(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    /// Returns the tarball.
    pub fn publish_npm(&self, mut manifest: Value, files: &[(&str, &str)]) -> Vec<u8> {
        let tarball =
            tarball("package", &[&[("package.json", manifest.to_string().as_str())], files].concat());
        let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap().to_owned());
        let path = format!("/{name}/-/{name}-{version}.tgz");
        manifest["dist"] = json!({"tarball": format!("{REGISTRY}{path}"), "integrity": integrity(&tarball)});
        manifest["_hasShrinkwrap"] = files.iter().any(|(name, _)| *name == "npm-shrinkwrap.json").into();
        let listing = self.page(&format!("/{name}")).map(|page| serde_json::from_slice(&page).unwrap());
        let mut listing = listing.unwrap_or(json!({"name": name}));
        listing["versions"][&version] = manifest;
        listing["dist-tags"]["latest"] = version.into();
        self.serve(&format!("/{name}"), listing.to_string());
        self.serve(&path, tarball.clone());
        tarball
    }

    pub fn publish_pypi(&self, (file, content): (String, Vec<u8>)) {
        let index = format!("/simple/{}/", file.split('-').next().unwrap());
        let link = format!("<!DOCTYPE html><a href='/files/{file}#sha256={}'>{file}</a>", sha256(&content));
        self.serve(&index, [self.page(&index).unwrap_or_default(), link.into()].concat());
        self.serve(&format!("/files/{file}"), content);
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}

pub fn integrity(bytes: &[u8]) -> String {
    format!("sha512-{}", BASE64.encode(&Sha512::digest(bytes)))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn tarball(top: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("{top}/{name}"), content.as_bytes()).unwrap();
    }
    gzip(&archive.into_inner().unwrap())
}

fn metadata(name: &str, version: &str, requires: &[&str]) -> String {
    let requires: String = requires.iter().map(|line| format!("Requires-Dist: {line}\n")).collect();
    format!(
        "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nProvides-Extra: more\n{requires}\nRead me."
    )
}

/// Its console script is `NAME:main`.
pub fn wheel(name: &str, version: &str, requires: &[&str], files: &[(&str, &str)]) -> (String, Vec<u8>) {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let records = [
        ("METADATA", metadata(name, version, requires)),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into()),
        ("entry_points.txt", format!("[console_scripts]\n{name} = {name}:main\n")),
        ("RECORD", String::new()),
    ];
    let records = records.map(|(file, content)| (format!("{name}-{version}.dist-info/{file}"), content));
    let records = records.into_iter().filter(|(record, _)| files.iter().all(|(file, _)| file != record));
    for (file, content) in
        files.iter().map(|(file, content)| (file.to_string(), content.to_string())).chain(records)
    {
        archive.start_file(file, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    (format!("{name}-{version}-py3-none-any.whl"), archive.finish().unwrap().into_inner())
}

/// A back end that notes in `trace` that it ran, and builds a wheel that holds `code`.
pub fn backend(name: &str, code: &str, trace: &str) -> (String, Vec<u8>) {
    let (file, built) = wheel(name, "1.0", &[], &[(&format!("{name}.py"), code)]);
    let hooks = format!(
        "open('{trace}', 'a').write('built {name};')\ndef build_wheel(folder, *_, **__):\n    \
         open(folder + '/{file}', 'wb').write(bytes.fromhex('{}'))\n    return '{file}'\n",
        HEXLOWER.encode(&built)
    );
    wheel(&format!("make{name}"), "1.0", &[], &[(&format!("make{name}.py"), &hooks)])
}

pub fn pyproject(name: &str) -> String {
    format!(
        "[build-system]\nrequires = ['make{name}']\nbuild-backend = 'make{name}'\n\
         [project.scripts]\n{name} = '{name}:main'\n[project]\nname = '{name}'\nversion = '1.0'\n"
    )
}

/// To be built by `backend`.
pub fn sdist(name: &str, requires: &[&str]) -> (String, Vec<u8>) {
    let files = [("PKG-INFO", &*metadata(name, "1.0", requires)), ("pyproject.toml", &*pyproject(name))];
    (format!("{name}-1.0.tar.gz"), tarball(&format!("{name}-1.0"), &files))
}
