//! The conditions that stand between the start of a program and a place in it.

use crate::program::Program;
use crate::syntax::{Id, Kind, Role};

const MOST_CALLERS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Guard {
    pub condition: Id,
    /// What it has to come to.
    pub wanted: bool,
}

impl Program<'_> {
    /// The conditions around a node, and the early exits before it.
    pub fn guards(&self, id: Id) -> Vec<Guard> {
        let mut guards = Vec::new();
        for node in self.ancestry(id) {
            let parent = self.parent(node);
            let guard = |condition, wanted| Guard { condition, wanted };
            match (self.kind(parent), self.role(node)) {
                (Kind::If, role @ (Role::Then | Role::Else)) => {
                    guards
                        .extend(self.child(parent, Role::Condition).map(|it| guard(it, role == Role::Then)));
                }
                (kind @ (Kind::And | Kind::Or), _) if !self.is_first(node) => {
                    guards.push(guard(parent + 1, kind == Kind::And));
                }
                (Kind::Block | Kind::File, _) => {
                    let exits = self
                        .children(parent)
                        .take_while(|it| *it < node)
                        .filter(|it| self.is_early_exit(*it));
                    guards.extend(
                        exits.filter_map(|it| self.child(it, Role::Condition)).map(|it| guard(it, false)),
                    );
                }
                _ => {}
            }
        }
        guards
    }

    fn is_early_exit(&self, statement: Id) -> bool {
        let leaves = |branch: Id| {
            let last = if self.kind(branch) == Kind::Block { self.last(branch) } else { Some(branch) };
            last.is_some_and(|last| {
                matches!(self.kind(last), Kind::Return | Kind::Leave)
                    || ["process.exit(", "sys.exit(", "exit(", "os._exit("]
                        .iter()
                        .any(|it| self.text(last).starts_with(it))
            })
        };
        self.kind(statement) == Kind::If && self.child(statement, Role::Then).is_some_and(leaves)
    }

    /// The places that mention the nearest named function around a node.
    pub fn callers(&self, id: Id) -> Vec<Id> {
        let functions = self.ancestry(id).filter(|above| self.kind(*above) == Kind::Function).take(4);
        let is_use = |id: &Id| self.ancestry(*id).take(5).all(|above| self.kind(above) != Kind::Import);
        let mentions = |function| {
            self.mentions(function).into_iter().filter(is_use).take(MOST_CALLERS).collect::<Vec<_>>()
        };
        functions.map(mentions).find(|mentions| !mentions.is_empty()).unwrap_or_default()
    }
}
