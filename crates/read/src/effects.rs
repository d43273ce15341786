//! Knows the calls that use the network or start a process.

use quaranta_record::Guarded;

use crate::among;
use crate::program::Program;
use crate::syntax::{Id, Kind};

/// These take a host's bare name.
const DIALS: &str = "HTTPConnection HTTPSConnection create_connection createConnection open_connection SMTP \
    SMTP_SSL gethostbyname getaddrinfo resolve4 resolve6 resolveTxt sendto";
const FETCHES: &str = "fetch nodeFetch undiciFetch ofetch $fetch urlopen urlretrieve sendBeacon axios got ky \
    WebSocket EventSource ws_connect";
/// Modules whose default export fetches.
const FETCHERS: &str = "fetch ofetch axios got ky";
/// These send only on the right object, or when given a URL.
const VERBS: &str = "get post put patch delete head request stream connect open send lookup";
const MODULES: &str = "http https http2 net tls dns dgram axios got ky undici superagent requests httpx aiohttp \
    urllib urllib3 socket";
const STARTS: &str = "execSync execFile execFileSync spawnSync execa execaSync Popen popen check_output check_call \
    create_subprocess_exec create_subprocess_shell posix_spawn execv execvp";
const PROCESS_VERBS: &str = "exec spawn fork run call system";

/// The sort of address that a call would send to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    Url,
    UrlOrHost,
}

impl Program<'_> {
    /// The callee's name before any import renamed it.
    pub fn true_name(&self, call: Id) -> &str {
        let callee =
            self.first(call).map(|callee| self.bare(callee)).filter(|id| self.kind(*id) == Kind::Name);
        let is_known = |name| [DIALS, FETCHES, STARTS].iter().any(|names| among(names, name));
        let renamed = callee.filter(|id| self.renamed.contains(self.text(*id)) && !is_known(self.text(*id)));
        let mut renames = renamed.into_iter().flat_map(|id| self.definitions(id)).map(|id| self.parent(id));
        let original =
            renames.find(|id| matches!(self.kind(*id), Kind::Alias | Kind::Pair)).map(|id| self.name(id + 1));
        match original.filter(|name| *name != "default") {
            // A bundler's short name says less than the one in use.
            Some(name) if name.len() > 2 || self.callee(call).len() <= 3 => name,
            None if (renamed.is_some() || self.callee(call) == "default")
                && self.comes_from(call, FETCHERS) =>
            {
                "fetch"
            }
            _ => self.callee(call),
        }
    }

    fn comes_from(&self, call: Id, modules: &str) -> bool {
        let origin = self.receiver(call).or(self.first(call)).map(|id| self.origin(id)).unwrap_or_default();
        // Bundlers name a module `import_https2`, `https_1` or `child_process_1`.
        let words = origin.split(|c: char| !c.is_ascii_alphabetic());
        words.into_iter().any(|word| among(modules, word))
    }

    /// What a call that needs no address to be recognised does.
    pub fn effect(&self, call: Id) -> Option<Guarded> {
        match self.true_name(call) {
            name if among(DIALS, name) || among(FETCHES, name) => Some(Guarded::Network),
            name if among(STARTS, name) => Some(Guarded::Process),
            name if among(VERBS, name) && self.comes_from(call, MODULES) => Some(Guarded::Network),
            name if among(PROCESS_VERBS, name) && self.comes_from(call, "child subprocess os Bun") => {
                Some(Guarded::Process)
            }
            _ => None,
        }
    }

    /// Whether a call sends to an address that it is given at `position`.
    pub fn sends_to(&self, call: Id, position: usize) -> Option<Takes> {
        let name = self.true_name(call);
        let receiver = self.receiver(call).map(|id| self.name(id).to_ascii_lowercase()).unwrap_or_default();
        let is_client =
            ["client", "session", "http", "api", "agent"].iter().any(|word| receiver.contains(word));
        // These may take a method or a port first.
        let last = if among("request stream open connect createConnection sendto", name) { 1 } else { 0 };
        match () {
            _ if position > last => None,
            _ if among(DIALS, name) => Some(Takes::UrlOrHost),
            _ if among("connect lookup", name) => Some(Takes::UrlOrHost),
            _ if name == "resolve" && self.comes_from(call, "dns") => Some(Takes::UrlOrHost),
            _ if among(FETCHES, name) => Some(Takes::Url),
            _ if among("post patch request", name) || (name == "open" && position == 1) => Some(Takes::Url),
            _ if among(VERBS, name) && is_client => Some(Takes::Url),
            _ => (self.effect(call) == Some(Guarded::Network)).then_some(Takes::Url),
        }
    }
}
