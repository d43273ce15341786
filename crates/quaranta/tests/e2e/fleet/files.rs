//! Wheels, and a file host on loopback. A download that it holds up is a running job that costs nothing.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, RwLock};

use crate::support::Outcome;

pub const FILES: &str = "http://127.0.0.1:8080";

/// Writes a wheel with one module, and gives its path and its digest.
pub fn wheel(folder: &Path, name: &str, code: &str, metadata: &str) -> (PathBuf, String) {
    const PACK: &str = r#"
import hashlib, sys, zipfile
path, name, code, metadata = sys.argv[1:]
with zipfile.ZipFile(path, "w") as wheel:
    info = name + "-1.0.dist-info/"
    wheel.writestr(name + ".py", code)
    wheel.writestr(info + "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}")
    wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr(info + "RECORD", "")
print(hashlib.sha256(open(path, "rb").read()).hexdigest())"#;
    let path = folder.join(format!("{name}-1.0-py3-none-any.whl"));
    let packed =
        Outcome::of(Command::new("python3").args(["-ISc", PACK]).arg(&path).args([name, code, metadata]));
    assert_eq!(packed.code, Some(0));
    (path, packed.stdout.trim().into())
}

/// Serves the files of `folder` at [`FILES`]. Each answer waits while the lock is held for writing.
pub fn serve(folder: PathBuf) -> Arc<RwLock<()>> {
    let (listener, gate) = (TcpListener::bind("127.0.0.1:8080").unwrap(), Arc::<RwLock<()>>::default());
    let shared = gate.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (folder, gate) = (folder.clone(), shared.clone());
            std::thread::spawn(move || {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/");
                let (how, name) = path.rsplit_once('/').unwrap();
                let (status, body) = match (how, fs::read(folder.join(name))) {
                    ("/moved", _) => (format!("302 Found\r\nLocation: /{name}"), Vec::new()),
                    ("/away", _) => {
                        (format!("302 Found\r\nLocation: http://localhost:8080/{name}"), Vec::new())
                    }
                    _ if how.starts_with("/busy") => ("503 Busy".into(), Vec::new()),
                    (_, Ok(body)) => ("200 OK".into(), body),
                    (_, Err(_)) => ("404 Not Found".into(), Vec::new()),
                };
                let mut sent = write!(client, "HTTP/1.1 {status}\r\nX-Wait: .");
                // A header that keeps growing stops the client from timing out.
                while sent.is_ok() && gate.try_read().is_err() {
                    std::thread::sleep(std::time::Duration::from_millis(200));
                    sent = write!(client, ".");
                }
                let rest = format!("\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
                let _ = client.write_all(&[rest.into_bytes(), body].concat());
            });
        }
    });
    gate
}
