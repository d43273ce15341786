//! Works out which variable, flag or constant would let the code take a route.

use std::collections::{BTreeSet, HashSet};

use quaranta_record::Switch;

use crate::among;
use crate::guards::Guard;
use crate::program::Program;
use crate::syntax::{Id, Kind, Role};

const DEEPEST: usize = 12;
const CALLER_LEVELS: usize = 3;
const MOST_SWITCHES: usize = 4;
/// Calls that leave a setting as it is, near enough.
const TIDIES: &str = "toLowerCase toUpperCase lower upper casefold trim strip toString String str Boolean bool int \
    Number parseInt";

pub(crate) struct Switches<'p, 'f> {
    program: &'p Program<'f>,
    /// The long options that the package spells out.
    flags: HashSet<&'f str>,
}

impl<'p, 'f> Switches<'p, 'f> {
    pub fn new(program: &'p Program<'f>) -> Self {
        let texts =
            program.all(Kind::Text).filter_map(|id| program.quoted(id)).filter(|text| text.len() < 80);
        let flags = texts.filter_map(|text| text.rsplit(' ').next()).filter(|flag| is_flag(flag)).collect();
        Self { program, flags }
    }

    /// Those on the route itself, or else before the nearest callers that have any.
    pub fn of(&self, route: &[Id]) -> Vec<Switch> {
        let program = self.program;
        let mut places = route.to_vec();
        places.dedup_by(|outer, inner| program.subtree(*outer).contains(inner));
        // A helper that is handed the address has other callers, which say nothing about it.
        let is_handed_on = |id: &&Id| {
            let parent = program.parent(**id);
            [parent, program.parent(parent)].iter().any(|above| program.kind(*above) == Kind::Arguments)
        };
        let mut callers = Vec::from_iter(route.iter().find(is_handed_on).or(route.last()).copied());
        for _ in 0..=CALLER_LEVELS {
            let guards: BTreeSet<_> = places.iter().flat_map(|id| program.guards(*id)).collect();
            let switches: BTreeSet<_> =
                guards.into_iter().flat_map(|guard| self.opening(guard, DEEPEST)).collect();
            if !switches.is_empty() {
                return switches.into_iter().take(MOST_SWITCHES).collect();
            }
            callers = callers.iter().flat_map(|id| program.callers(*id)).take(16).collect();
            places.clone_from(&callers);
        }
        Vec::new()
    }

    /// What to turn on so that the condition comes out as wanted. Nothing, where it does by default.
    fn opening(&self, Guard { condition, wanted }: Guard, depth: usize) -> Vec<Switch> {
        let program = self.program;
        let id = program.bare(condition);
        let Some(depth) = depth.checked_sub(1).filter(|_| program.step()) else { return Vec::new() };
        let part = |condition, wanted| self.opening(Guard { condition, wanted }, depth);
        let sides = program.first(id).zip(program.last(id));
        match (program.kind(id), sides) {
            (Kind::Not, Some((inner, _))) => part(inner, !wanted),
            (kind @ (Kind::And | Kind::Or), Some((left, right))) => {
                let mut switches = part(left, wanted);
                if switches.is_empty() || (kind == Kind::And) == wanted {
                    switches.extend(part(right, wanted));
                }
                switches
            }
            (kind @ (Kind::Equal | Kind::Unequal), Some((left, right))) => {
                let is_equal = (kind == Kind::Equal) == wanted;
                let compare = |(subject, other): (Id, Id)| match program.text(other) {
                    "undefined" | "null" | "None" | "void 0" | "\"\"" | "''" | "false" | "False" | "!1"
                    | "-1" => part(subject, !is_equal),
                    "true" | "True" | "!0" => part(subject, is_equal),
                    _ => Vec::from_iter(self.set_to(subject, other).filter(|_| is_equal)),
                };
                [(left, right), (right, left)].into_iter().flat_map(compare).collect()
            }
            (Kind::Order, Some((left, right))) if program.callee(program.bare(left)) == "indexOf" => {
                part(left, program.before(id, right).trim_end_matches([' ', '=']).ends_with('<') != wanted)
            }
            (kind @ (Kind::In | Kind::NotIn), Some((item, list))) if (kind == Kind::In) == wanted => {
                Vec::from_iter(self.membership(item, list))
            }
            (Kind::Name | Kind::Member | Kind::Index | Kind::Call, _) => {
                self.opening_value(id, wanted, depth)
            }
            _ => Vec::new(),
        }
    }

    fn opening_value(&self, id: Id, wanted: bool, depth: usize) -> Vec<Switch> {
        let program = self.program;
        let part = |condition| self.opening(Guard { condition, wanted }, depth.saturating_sub(1));
        if let Some(name) = program.variable(id) {
            return Vec::from_iter(variable(name, "true").filter(|_| wanted));
        }
        if program.kind(id) == Kind::Call {
            let (name, argument) = (program.callee(id), program.arguments(id).next());
            if let (true, Some(item), Some(list)) =
                (among("includes has indexOf", name), argument, program.receiver(id))
            {
                return Vec::from_iter(self.membership(item, list).filter(|_| wanted));
            }
            if among(TIDIES, name) {
                return argument.or(program.receiver(id)).map(part).unwrap_or_default();
            }
            if let Some(switch) = self.parsed_setting(id) {
                return Vec::from_iter(wanted.then_some(switch));
            }
        }
        let values = program.values(id);
        let of_value = |value: &Id| match program.truth(*value) {
            // Set, or returned, only under a condition of its own.
            Some(truth) if truth == wanted && values.len() > 1 => {
                program.guards(*value).into_iter().flat_map(|guard| self.opening(guard, depth / 2)).collect()
            }
            _ => part(*value),
        };
        let mut switches =
            values.iter().take(6).map(of_value).find(|found| !found.is_empty()).unwrap_or_default();
        if wanted && switches.is_empty() && program.kind(id) != Kind::Call {
            let name = program.name(id);
            let is_parameter =
                |value| program.kind(program.parent(program.parent(value))) == Kind::Parameters;
            let is_constant =
                matches!(values[..], [only] if program.truth(only) == Some(false) && !is_parameter(only));
            switches.extend(self.option(id).or(is_constant.then(|| Switch::Constant { name: name.into() })));
        }
        switches
    }

    /// `isOn(process.env.NAME)`, `env_flag("NAME")` or `/^(1|true)$/.test(process.env.NAME)`.
    fn parsed_setting(&self, call: Id) -> Option<Switch> {
        let program = self.program;
        let argument = program.arguments(call).next()?;
        if program.arguments(call).nth(1).is_some_and(|default| program.truth(default) == Some(true)) {
            return None;
        }
        let reads_environment = |function: &Id| program.opening(*function, 600).contains("env");
        let is_upper = |name: &&str| *name == name.to_ascii_uppercase();
        let named = || {
            program
                .quoted(argument)
                .filter(is_upper)
                .filter(|_| program.functions(call).iter().any(reads_environment))
        };
        variable(self.setting(argument, 4).or_else(named)?, "true")
    }

    /// `args.send_stats`, where an option parser was told of `--send-stats`.
    fn option(&self, id: Id) -> Option<Switch> {
        let mut flag = String::from("--");
        for c in self.program.name(id).chars() {
            flag.extend((c.is_ascii_uppercase() || c == '_').then_some('-'));
            flag.extend((c != '_').then(|| c.to_ascii_lowercase()));
        }
        self.flags.contains(flag.as_str()).then(|| Switch::Flag { flag: flag.into() })
    }

    fn membership(&self, item: Id, list: Id) -> Option<Switch> {
        let program = self.program;
        match program.quoted(item) {
            Some(flag) if is_flag(flag) => Some(Switch::Flag { flag: flag.into() }),
            Some(name) if program.is_environment(list) => variable(name, "true"),
            Some(_) => self.set_to(list, item),
            None => {
                let lists = [list].into_iter().chain(program.values(list));
                let first = lists
                    .flat_map(|list| program.subtree(list).take(8))
                    .find(|id| program.kind(*id) == Kind::Text);
                self.set_to(item, first?)
            }
        }
    }

    fn set_to(&self, subject: Id, value: Id) -> Option<Switch> {
        let program = self.program;
        let number = (program.kind(value) == Kind::Number).then(|| program.text(value));
        match program.quoted(value).or(number)? {
            flag if is_flag(flag) => Some(Switch::Flag { flag: flag.into() }),
            value => variable(self.setting(subject, 6).filter(|_| !self.is_default(subject, value))?, value),
        }
    }

    /// As in `getenv("NAME", value)` or `env.NAME || value`, there or one definition back.
    fn is_default(&self, subject: Id, value: &str) -> bool {
        let program = self.program;
        let mut nodes =
            [subject].into_iter().chain(program.values(subject)).flat_map(|it| program.subtree(it).take(24));
        nodes.any(|id| {
            let parent = program.parent(id);
            let reader = if program.kind(parent) == Kind::Or { parent + 1 } else { program.parent(parent) };
            program.quoted(id) == Some(value) && !program.is_first(id) && program.variable(reader).is_some()
        })
    }

    /// The variable whose value an expression has, tidied or with a default.
    fn setting(&self, expression: Id, depth: usize) -> Option<&'f str> {
        let program = self.program;
        let (id, depth) = (program.bare(expression), depth.checked_sub(1).filter(|_| program.step())?);
        program.variable(id).or_else(|| match program.kind(id) {
            Kind::Or => self.setting(id + 1, depth),
            // What TypeScript makes of `?.` for older runtimes.
            Kind::If => self.setting(program.child(id, Role::Else)?, depth),
            Kind::Call if among(TIDIES, program.callee(id)) => {
                self.setting(program.arguments(id).next().or(program.receiver(id))?, depth)
            }
            _ => program.values(id).into_iter().take(4).find_map(|value| self.setting(value, depth)),
        })
    }
}

impl<'f> Program<'f> {
    fn is_environment(&self, id: Id) -> bool {
        matches!(self.name(id), "env" | "environ")
    }

    /// The name of the environment variable that an expression reads.
    pub fn variable(&self, id: Id) -> Option<&'f str> {
        match self.kind(id) {
            Kind::Member | Kind::Index if self.is_environment(self.first(id)?) => Some(self.name(id)),
            Kind::Call => {
                let name = self.callee(id);
                let reads = name == "getenv" || (name == "get" && self.is_environment(self.receiver(id)?));
                self.quoted(self.arguments(id).next().filter(|_| reads)?)
            }
            Kind::Name
                if self.role(id) != Role::Name
                    && self.text(id).starts_with(|c: char| c.is_ascii_uppercase()) =>
            {
                let mut patterns = self.definitions(id).into_iter().map(|it| self.parent(it));
                let from = self.unpacked(patterns.find(|it| self.kind(*it) == Kind::Pattern)?)?;
                self.is_environment(from).then(|| self.text(id))
            }
            _ => None,
        }
    }

    fn truth(&self, id: Id) -> Option<bool> {
        match (self.kind(id), self.text(id)) {
            (Kind::True, _) | (_, "!0") => Some(true),
            (Kind::False, _) | (_, "!1") => Some(false),
            _ => None,
        }
    }
}

fn is_plain(text: &str, also: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

fn is_flag(text: &str) -> bool {
    text.strip_prefix("--").is_some_and(|name| is_plain(name, "-_") && !among("help version", name))
}

fn variable(name: &str, value: &str) -> Option<Switch> {
    (is_plain(name, "_") && is_plain(value, "-_."))
        .then(|| Switch::Variable { name: name.into(), value: value.into() })
}
