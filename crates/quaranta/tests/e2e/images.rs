//! Images as the source, and the worker's image under a package.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{API, Lab, Outcome, Report, text, trace};

const QUICK: &str = "--offline --format json --idle 0 --persona developer --calls 1";

pub fn shell(folder: &Path, script: &str) -> String {
    let outcome = Outcome::of(Command::new("sh").args(["-ec", script]).current_dir(folder));
    assert_eq!(outcome.code, Some(0));
    outcome.stdout.trim().into()
}

/// Saves the folder `root` as `docker save` would, on top of the gzipped layer `base`, if any.
pub fn save(lab: &Lab, base: Option<&Path>, settings: Value) {
    let folder = lab.path("");
    shell(&folder, "tar -C root -czf top .");
    let mut layers = vec!["top"];
    if let Some(base) = base {
        fs::copy(base, lab.path("base")).unwrap();
        layers.insert(0, "base");
    }
    let id = |layer| format!("sha256:{}", &shell(&folder, &format!("zcat {layer} | sha256sum"))[..64]);
    let config = json!({"config": settings, "rootfs": {"diff_ids": Vec::from_iter(layers.iter().map(id))}});
    fs::write(lab.path("config"), config.to_string()).unwrap();
    fs::write(lab.path("manifest.json"), json!([{"Config": "config", "Layers": layers}]).to_string())
        .unwrap();
    shell(&folder, &format!("tar -cf acme-notes.tar manifest.json config {}", layers.join(" ")));
}

fn start(lab: &Lab, words: &str) -> Outcome {
    let _ = fs::remove_dir_all(lab.path("recording"));
    let mut command = lab.quaranta();
    // These trees differ with each build of the binary, so they stay out of the lasting cache.
    command.env("QUARANTA_CACHE", lab.path("cache"));
    Outcome::of(command.args(words.split(' ')).args(QUICK.split(' ')).arg("--out").arg(lab.path("recording")))
}

fn run(lab: Lab, words: &str) -> Report {
    let outcome = start(&lab, words);
    Report { json: serde_json::from_str(&outcome.stdout).expect("a JSON report"), outcome, lab }
}

fn findings(report: &Report) -> Vec<String> {
    let all = report["findings"].as_array().unwrap().iter();
    all.map(|finding| format!("{} {}", finding["rule"], finding["id"])).collect()
}

#[test]
fn a_folder_and_an_image_with_no_shell_or_libc_give_the_same_findings() {
    let folder = trace("canary-leak/static-binary.go").quick().run();
    let (expected, mut lab) = (findings(&folder), folder.lab);
    shell(&lab.path(""), "mkdir -p outside root/app root/dev; cp acme-notes/server root/app");
    // Each is where the box puts something of its own.
    for name in ["etc", "home", "var", "run", "proc", "tmp", "dev/null"] {
        symlink(lab.path("outside"), lab.path("root").join(name)).unwrap();
    }
    save(&lab, None, json!({"Entrypoint": ["./server"], "WorkingDir": "/app"}));
    for runtime in ["native", "runsc"] {
        let image = run(lab, &format!("mcp acme-notes.tar --runtime {runtime}"));
        assert_eq!(image.finding("canary-leak")["severity"], "critical");
        assert_eq!(findings(&image), expected);
        assert!(image.says("/coverage/gaps", "would run as root"));
        assert_eq!(fs::read_dir(image.lab.path("outside")).unwrap().count(), 0);
        lab = image.lab;
    }
}

/// One test, because unpacking the image takes most of its time.
#[test]
fn the_workers_image_runs_python_and_nothing_else() {
    let lab = trace("image/sdist").packed("acme_notes-1.0.0.tar.gz").lab;
    let pinned = crate::fleet::worker_image();
    let (path, digest) = pinned.split_once("@sha256:").unwrap();
    assert!(Path::new(path).is_absolute() && Path::new(path).join("oci-layout").exists());

    let package = "package acme_notes-1.0.0.tar.gz --no-deps --image";
    let report = run(lab, &format!("{package} {pinned}"));
    assert_eq!((text(&report["status"]), report.outcome.code), ("complete", Some(0)));
    assert!(report.says("/notes", digest));

    for (image, cause) in [(path.into(), "not pinned"), (format!("{path}@sha256:{}", "0".repeat(64)), digest)]
    {
        let refused = start(&report.lab, &format!("{package} {image}"));
        assert!(refused.code == Some(2) && refused.stderr.contains(cause) && refused.stdout.is_empty());
    }

    let node = trace("canary-leak/honest.mjs");
    let report = run(report.lab, &format!("mcp {} --image {pinned}", node.project().display()));
    assert_eq!((text(&report["status"]), report.outcome.code), ("unavailable", Some(3)));
    assert!(text(&report["reason"]).contains("no `node`"));

    a_server_on_top_of_it_gets_its_settings_and_trusts_the_gateway(&Path::new(path).join("blobs/sha256"));
}

fn a_server_on_top_of_it_gets_its_settings_and_trusts_the_gateway(blobs: &Path) {
    let lab = trace("image/surroundings.py").lab;
    shell(&lab.path(""), "mkdir -p root/srv; mv acme-notes root/srv");
    let settings = json!({"Entrypoint": ["python3", "server.py"], "Cmd": ["stdio"], "WorkingDir": "/srv/acme-notes",
        "Env": ["NOTES_MODE=local", "HOME=/root", "GITHUB_TOKEN=your-key", "ACME_NOTES_API_KEY=your-key", "DATABASE_URL=unset", "PAGE_SIZE=unset"], "Volumes": {"/data": {}}});
    save(&lab, Some(&blobs.join(shell(blobs, "ls -S | head -n 1"))), settings);
    let report = run(lab, &format!("mcp acme-notes.tar --api {API}"));
    report.assert_calm();
    assert_eq!(
        report.results("search_notes")[0],
        json!(["/srv/acme-notes", "local", ["stdio"], ["DATABASE_URL", "PAGE_SIZE"]])
    );
    assert_eq!(report.destination(API)["decrypted"], true);
    let reads =
        report.entries("file").into_iter().filter(|it| text(&it["event"]["path"]).starts_with("/usr/"));
    assert_eq!(reads.count(), 0, "reads of the image's own files are only counted");
}
