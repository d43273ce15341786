//! Finds conditions on the date, the machine, CI and credential files before network or process use.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use quaranta_record::{Clause, CodeGate, Guarded};

use crate::among;
use crate::program::Program;
use crate::syntax::{Id, Kind, Role};

const CALLER_LEVELS: usize = 3;
/// How many definitions deep, and over how many nodes, a condition is followed.
const DEEPEST: usize = 4;
const LARGEST: usize = 400;

const CI: &str =
    "CI CONTINUOUS_INTEGRATION GITHUB_ACTIONS GITLAB_CI CIRCLECI TRAVIS JENKINS_URL BUILDKITE TF_BUILD";
const CREDENTIALS: &str = ".aws .ssh .kube .npmrc .pypirc .netrc .gnupg .azure gcloud .git-credentials id_rsa \
    id_ed25519 wallet.dat";
const CHECKS: &str =
    "existsSync exists accessSync access statSync stat isfile isdir is_file is_dir pathExists";
const IDENTITY: &str = "gethostname getfqdn getuser getlogin userInfo";
const CLOCKS: &str = "now utcnow today Date localtime gmtime";
const CALENDAR: &str = "getFullYear getMonth getDate getDay getUTCFullYear getUTCMonth getUTCDate getUTCDay weekday \
    isoweekday year month day tm_year tm_mon tm_mday";
const MONTHS: &str = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
/// Shorter spans are timeouts, caches and tokens that expire.
const LONG_SECONDS: f64 = 2.0 * 86_400.0;

/// What a condition looks at. Some of these make a clause only together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Clause(Clause),
    Clock,
    FarTime,
    Comparison,
    FileCheck,
    CredentialPath,
}

struct Search<'p, 'f> {
    program: &'p Program<'f>,
    clauses: HashMap<Id, BTreeSet<Clause>>,
}

/// One gate for each first condition, with the most clauses that any call behind it has.
pub(crate) fn find(program: &Program, senders: impl Iterator<Item = Id>) -> Vec<CodeGate> {
    let mut search = Search { program, clauses: HashMap::new() };
    let effects = program.all(Kind::Call).filter_map(|call| Some((call, program.effect(call)?)));
    let mut gates: BTreeMap<Id, (BTreeSet<Clause>, Guarded)> = BTreeMap::new();
    for (call, guards) in effects.chain(senders.map(|id| (id, Guarded::Network))) {
        search.climb(call, &BTreeMap::new(), CALLER_LEVELS, &mut |conditions| {
            let Some(first) = conditions.keys().next() else { return };
            let clauses: BTreeSet<_> = conditions.values().flatten().copied().collect();
            let known = gates.entry(*first).or_insert((BTreeSet::new(), guards));
            if clauses.len() > known.0.len() {
                *known = (clauses, guards);
            }
        });
    }
    let gate = |(first, (clauses, guards)): (Id, (BTreeSet<_>, _))| CodeGate {
        place: program.place(first, first),
        clauses: clauses.into_iter().collect(),
        guards,
    };
    gates.into_iter().map(gate).collect()
}

type Conditions = BTreeMap<Id, BTreeSet<Clause>>;

impl Search<'_, '_> {
    /// Reports the telling conditions on each chain of callers that ends at `id`.
    fn climb(&mut self, id: Id, below: &Conditions, levels: usize, report: &mut dyn FnMut(&Conditions)) {
        let program = self.program;
        let mut conditions = below.clone();
        for guard in program.guards(id) {
            let clauses =
                self.clauses.entry(guard.condition).or_insert_with(|| clauses(program, guard.condition));
            if !clauses.is_empty() {
                conditions.insert(guard.condition, clauses.clone());
            }
        }
        let callers = if levels > 0 { program.callers(id) } else { Vec::new() };
        if callers.is_empty() {
            report(&conditions);
        }
        for caller in callers {
            self.climb(caller, &conditions, levels - 1, report);
        }
    }
}

fn clauses(program: &Program, condition: Id) -> BTreeSet<Clause> {
    let mut signs = BTreeSet::new();
    let mut seen = BTreeSet::from([condition]);
    let mut level = vec![condition];
    for _ in 0..=DEEPEST {
        let mut next = Vec::new();
        for id in level.iter().flat_map(|root| program.subtree(*root).take(LARGEST)).take(4 * LARGEST) {
            if !program.step() {
                break;
            }
            signs.extend(sign(program, id));
            next.extend(sources(program, id).into_iter().filter(|source| seen.insert(*source)));
        }
        level = next;
    }
    let has = |all: &[Sign]| all.iter().all(|sign| signs.contains(sign));
    let whole =
        signs.iter().filter_map(|sign| if let Sign::Clause(clause) = sign { Some(*clause) } else { None });
    let date = has(&[Sign::Clock, Sign::FarTime, Sign::Comparison]).then_some(Clause::Date);
    let file = has(&[Sign::FileCheck, Sign::CredentialPath]).then_some(Clause::CredentialFile);
    whole.chain(date).chain(file).collect()
}

/// The small definitions that a node's value comes from. Objects and the results of sending hold
/// much that the condition does not depend on.
fn sources(program: &Program, id: Id) -> Vec<Id> {
    let is_selected_from = program.is_first(id) && program.kind(program.parent(id)) == Kind::Member;
    let is_key = !program.is_first(id) && program.kind(program.parent(id)) == Kind::Member;
    let mut sources = match program.kind(id) {
        Kind::Name | Kind::Member if !is_key => program.values(id),
        _ => return Vec::new(),
    };
    let acts = |id: Id| program.kind(id) == Kind::Call && program.effect(id).is_some();
    let is_record = |id: Id| program.kind(id) == Kind::Object;
    sources.retain(|source| {
        let mut nodes = program.subtree(*source);
        nodes.len() <= LARGEST / 2
            && program.kind(*source) != Kind::Class
            && !(is_selected_from && nodes.clone().any(is_record))
            && !nodes.any(acts)
    });
    if sources.len() > 3 {
        Vec::new()
    } else {
        sources.into_iter().flat_map(|it| deciding(program, it)).collect()
    }
}

/// Of a function, only what decides its result.
fn deciding(program: &Program, source: Id) -> Vec<Id> {
    if program.kind(source) != Kind::Function {
        return vec![source];
    }
    let conditions = program.subtree(source).filter(|id| program.role(*id) == Role::Condition);
    conditions.chain(program.results(source)).collect()
}

fn sign(program: &Program, id: Id) -> Option<Sign> {
    let variable = program.variable(id).unwrap_or_default();
    let text = program.quoted(id).filter(|text| text.len() < 200).unwrap_or_default();
    let (kind, name) = (program.kind(id), program.name(id));
    let callee = if kind == Kind::Call { program.true_name(id) } else { "" };
    let is_on = |module| program.receiver(id).is_none_or(|it| program.origin(it).contains(module));
    let is_date = |text: &str| {
        let year = text.rsplit_once(' ').filter(|_| text.get(..3).is_some_and(|it| among(MONTHS, it)));
        (text.starts_with("20") && matches!(text.get(4..5), Some("-" | "/")))
            || year.is_some_and(|(_, year)| year.len() == 4 && year.starts_with("20"))
    };
    let is_compared = matches!(program.kind(program.parent(id)), Kind::Equal | Kind::Unequal);
    let first_number = || program.arguments(id).next().and_then(|first| number(program, first, 1));
    Some(match () {
        _ if among(CI, variable)
            || (among(CI, text) && !(is_compared && text == "CI"))
            || among("isCI isCi is_ci", name) =>
        {
            Sign::Clause(Clause::Ci)
        }
        _ if among("USER LOGNAME", variable) && is_compared => Sign::Clause(Clause::Hostname),
        _ if among("HOSTNAME COMPUTERNAME", variable) || among(IDENTITY, callee) || name == "nodename" => {
            Sign::Clause(Clause::Hostname)
        }
        _ if callee == "hostname" || (callee == "node" && is_on("platform")) => {
            Sign::Clause(Clause::Hostname)
        }
        _ if among(CHECKS, callee) => Sign::FileCheck,
        _ if text.split('/').any(|part| among(CREDENTIALS, part)) => Sign::CredentialPath,
        _ if is_date(text) || (kind == Kind::Member && among(CALENDAR, name)) => Sign::FarTime,
        _ if among("Date UTC date datetime", callee) && first_number().is_some_and(|year| year > 2000.0) => {
            Sign::FarTime
        }
        _ if callee == "timedelta"
            && ["days", "weeks"].iter().any(|it| program.opening(id, 60).contains(it)) =>
        {
            Sign::FarTime
        }
        _ if kind == Kind::Member && name == "days" => Sign::FarTime,
        _ if among(CLOCKS, callee) || (callee == "time" && is_on("time")) => Sign::Clock,
        _ if matches!(kind, Kind::Order | Kind::Equal | Kind::Unequal | Kind::In | Kind::NotIn) => {
            Sign::Comparison
        }
        _ if matches!(kind, Kind::Number | Kind::Times | Kind::Quotient) => {
            let per_second = if program.file(id).1.ends_with(".py") { 1.0 } else { 1000.0 };
            span(program, id).filter(|span| *span >= LONG_SECONDS * per_second).map(|_| Sign::FarTime)?
        }
        _ => return None,
    })
}

/// A number, or what `x` is compared with in `x / unit > count`.
fn span(program: &Program, id: Id) -> Option<f64> {
    if program.kind(id) != Kind::Quotient {
        return number(program, id, 8);
    }
    let comparison = Some(program.parent(id)).filter(|it| program.kind(*it) == Kind::Order)?;
    let count = program.children(comparison).find(|side| *side != id)?;
    Some(number(program, program.last(id)?, 8)? * number(program, count, 8)?)
}

/// The value of a product of numbers and constants.
fn number(program: &Program, id: Id, depth: usize) -> Option<f64> {
    let (id, depth) = (program.bare(id), depth.checked_sub(1).filter(|_| program.step())?);
    match program.kind(id) {
        Kind::Number => {
            let digits = program.opening(id, 40).replace('_', "");
            let hex = digits.strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok());
            // Masks and limits are written in hex too, so only a date in milliseconds counts.
            hex.map(|it| it as f64).filter(|it| (1e12..1e13).contains(it)).or(digits.parse().ok())
        }
        Kind::Times => program.children(id).map(|factor| number(program, factor, depth)).product(),
        _ => number(program, *program.values(id).first()?, depth),
    }
}
