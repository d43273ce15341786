//! Gives each test a process of its own, with a scratch home and no network but loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use quaranta_source::{Candidate, Options, Source, SourceError, prepare};

use crate::registry::{Listener, REGISTRY};

const SET_UP: &str = r#"
python3 -Ic 'import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))' &&
mount -t tmpfs none "$LAB" && cd "$LAB" && mkdir upper work home scratch &&
mount -t overlay -o "userxattr,lowerdir=/opt,upperdir=$LAB/upper,workdir=$LAB/work" none /opt &&
HOME="$LAB/home" PATH="$LAB/bin:$PATH" SSL_CERT_FILE="$LAB/roots.pem" exec "$@""#;

pub struct Lab {
    pub root: PathBuf,
    pub registry: Listener,
    /// A host that no fetch may dial.
    pub elsewhere: Listener,
}

pub fn sealed(test: impl FnOnce(&Lab)) {
    if let Some(root) = std::env::var_os("LAB") {
        let lab = Lab { root: root.into(), registry: Listener::on(4873), elsewhere: Listener::on(4874) };
        lab.write("home/.npmrc", format!("registry={REGISTRY}/\n//127.0.0.1:4873/:_authToken=real-token\n"));
        return test(&lab);
    }
    let root = tempfile::tempdir().unwrap();
    let output = Command::new("unshare")
        .args(["-rnm", "sh", "-c", SET_UP, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"))
        .env("LAB", root.path())
        .env("PIP_CONFIG_FILE", "/dev/null")
        .env("PIP_INDEX_URL", format!("{REGISTRY}/simple"))
        .env("npm_config_fetch_retries", "0")
        .output()
        .expect("these tests need util-linux's unshare");
    let said = text(&output);
    assert!(said.contains("1 passed"), "{said}\nhint: these tests need user namespaces, npm and pip");
}

pub fn text(output: &Output) -> String {
    format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr))
}

impl Lab {
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn options(&self) -> Options<'static> {
        Options {
            stand_in: &|name, path| format!("stand-in:{name}:{path}"),
            ..Options::new(self.root.join("scratch"))
        }
    }

    pub fn prepare(&self, source: &str) -> Result<Candidate, SourceError> {
        prepare(&Source::parse(source)?, &self.options())
    }

    pub fn offline(&self, source: &str) -> Result<Candidate, SourceError> {
        prepare(&Source::parse(source)?, &Options { offline: true, ..self.options() })
    }

    pub fn command(&self, folder: &str, words: &[&str]) -> Result<Candidate, SourceError> {
        let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
        prepare(&Source::command(&words, &self.root.join(folder))?, &self.options())
    }

    /// The file in which payloads note that they ran.
    pub fn trace(&self) -> String {
        self.root.join("ran").display().to_string()
    }

    pub fn ran(&self) -> String {
        fs::read_to_string(self.trace()).unwrap_or_default()
    }

    pub fn shell(&self, script: &str) -> String {
        text(&Command::new("sh").args(["-c", script]).current_dir(&self.root).output().unwrap())
    }

    /// The standard output of a script that must succeed, with the tests' own tools on `PATH`.
    pub fn with_tools(&self, script: &str) -> String {
        let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/bin");
        let path = format!("{}:{}", tools, std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.root).env("PATH", path);
        shell.env("YARN_NPM_REGISTRY_SERVER", REGISTRY).env("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1");
        shell.env("YARN_NPM_MINIMAL_AGE_GATE", "0").env("UV_DEFAULT_INDEX", format!("{REGISTRY}/simple"));
        let output = shell.env("UV_PYTHON_DOWNLOADS", "never").output().unwrap();
        assert!(output.status.success(), "{script}: {}\nhint: run scripts/set-up-tests", text(&output));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    /// Does what a box would, and returns what the command printed.
    pub fn run(&self, candidate: &Candidate) -> String {
        let place = &candidate.mount_point;
        assert_eq!(
            self.shell(&format!("rm -rf {place} && cp -a '{}' {place}", candidate.tree.display())),
            ""
        );
        let start = |argv: &[String], cwd: &str, env: &[(String, String)]| {
            let path = candidate.path_dirs.join(":") + ":/usr/local/bin:/usr/bin:/bin";
            let mut command = Command::new(&argv[0]);
            command.args(&argv[1..]).current_dir(cwd).env_clear().env("PATH", path).env("HOME", &self.root);
            command.envs(candidate.env.iter().chain(env).cloned()).output().unwrap()
        };
        for step in &candidate.install {
            let output = start(&step.argv, &step.cwd, &step.env);
            assert!(output.status.success() || step.optional, "{step:?}: {}", text(&output));
        }
        let command = candidate.command.as_ref().unwrap();
        text(&start(command, candidate.cwd.as_deref().unwrap_or("/"), &[])).trim().into()
    }

    /// The files of a tree that hold any of these words.
    pub fn holding(&self, tree: &Path, words: &str) -> String {
        self.shell(&format!("grep -rlE '{words}' '{}'", tree.display()))
    }
}
