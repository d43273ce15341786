//! Ways to move about in a package's syntax.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use quaranta_record::CodePlace;

use crate::syntax::{Forest, Id, Kind, Node, Role};

/// Steps that the searches may take for each node, so that no input makes them quadratic.
const STEPS_PER_NODE: usize = 40;
const STEPS_AT_LEAST: usize = 500_000;
const EXCERPT: usize = 200;

pub(crate) struct Program<'f> {
    forest: &'f Forest,
    /// Every name and key, in source order.
    pub(crate) occurrences: HashMap<&'f str, Vec<Id>>,
    /// With the function or file that each is declared in.
    pub(crate) declared: HashSet<(Id, &'f str)>,
    /// The names that an import or a pattern gives to something that had another, or none.
    pub(crate) renamed: HashSet<&'f str>,
    line_ends: Vec<usize>,
    steps_left: Cell<usize>,
    must_stop: &'f dyn Fn() -> bool,
}

impl<'f> Program<'f> {
    pub fn new(forest: &'f Forest, must_stop: &'f dyn Fn() -> bool) -> Self {
        let mut program = Self {
            forest,
            occurrences: HashMap::new(),
            declared: HashSet::new(),
            renamed: HashSet::new(),
            line_ends: forest.source.match_indices('\n').map(|(at, _)| at).collect(),
            steps_left: Cell::new(STEPS_AT_LEAST + STEPS_PER_NODE * forest.nodes.len()),
            must_stop,
        };
        for id in 0..forest.nodes.len() {
            if matches!(program.kind(id), Kind::Name | Kind::Key) {
                let name = program.text(id);
                program.occurrences.entry(name).or_default().push(id);
                if let Some(scope) = program.declares_in(id) {
                    program.declared.insert((scope, name));
                }
                if program.renames(id) {
                    program.renamed.insert(name);
                }
            }
        }
        program
    }

    fn renames(&self, id: Id) -> bool {
        let (parent, above) = (self.parent(id), self.parent(self.parent(id)));
        match (self.kind(parent), self.kind(above)) {
            (Kind::Alias, _) | (Kind::Pair, Kind::Pattern) => !self.is_first(id),
            (Kind::Other, Kind::Import) => true,
            _ => false,
        }
    }

    /// Takes a step, if any are left. All searches come up empty after that.
    pub fn step(&self) -> bool {
        let left = self.steps_left.get();
        let is_over = left == 0 || (left.is_multiple_of(1024) && (self.must_stop)());
        self.steps_left.set(if is_over { 0 } else { left - 1 });
        !is_over
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps_left.get() == 0
    }

    fn node(&self, id: Id) -> &'f Node {
        &self.forest.nodes[id]
    }

    pub fn kind(&self, id: Id) -> Kind {
        self.node(id).kind
    }

    pub fn role(&self, id: Id) -> Role {
        self.node(id).role
    }

    pub fn parent(&self, id: Id) -> Id {
        self.node(id).parent as Id
    }

    pub fn scope(&self, id: Id) -> Id {
        self.node(id).scope as Id
    }

    pub fn text(&self, id: Id) -> &'f str {
        self.forest.source.get(self.node(id).start as usize..self.node(id).end as usize).unwrap_or_default()
    }

    /// The first characters of the text.
    pub fn opening(&self, id: Id, most: usize) -> &'f str {
        let text = self.text(id);
        &text[..text.floor_char_boundary(most)]
    }

    /// The text of `outer` that comes before `inner`.
    pub fn before(&self, outer: Id, inner: Id) -> &'f str {
        self.forest
            .source
            .get(self.node(outer).start as usize..self.node(inner).start as usize)
            .unwrap_or_default()
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = Id> {
        (0..self.forest.nodes.len()).filter(move |id| self.kind(*id) == kind)
    }

    /// The node and all below it.
    pub fn subtree(&self, id: Id) -> std::ops::Range<Id> {
        id..self.node(id).after as Id
    }

    pub fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        let end = self.subtree(id).end;
        let next = move |child: &Id| Some(self.subtree(*child).end).filter(|next| *next < end && self.step());
        std::iter::successors(self.first(id), next)
    }

    pub fn first(&self, id: Id) -> Option<Id> {
        self.subtree(id).nth(1)
    }

    pub fn last(&self, id: Id) -> Option<Id> {
        self.children(id).last()
    }

    pub fn child(&self, id: Id, role: Role) -> Option<Id> {
        self.children(id).find(|child| self.role(*child) == role)
    }

    pub fn is_first(&self, id: Id) -> bool {
        self.parent(id) + 1 == id
    }

    /// The node and all above it, short of the file.
    pub fn ancestry(&self, id: Id) -> impl Iterator<Item = Id> {
        let chain = std::iter::successors(Some(id), |id| Some(self.parent(*id)));
        chain.take_while(|id| self.kind(*id) != Kind::File && self.step())
    }

    /// Less brackets and `await`.
    pub fn bare(&self, mut id: Id) -> Id {
        while self.kind(id) == Kind::Wrap
            && self.step()
            && let Some(inner) = self.last(id)
        {
            id = inner;
        }
        id
    }

    pub fn arguments(&self, call: Id) -> impl Iterator<Item = Id> {
        let list = self.children(call).find(|child| self.kind(*child) == Kind::Arguments);
        list.into_iter().flat_map(|list| self.children(list))
    }

    /// What a string holds between its quotes, as written.
    pub fn quoted(&self, id: Id) -> Option<&'f str> {
        let text = (self.kind(id) == Kind::Text).then(|| self.text(id))?;
        let text = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        Some(text.trim_matches(text.chars().next()?))
    }

    /// The last name in `name`, `a.name`, `a["name"]` or `"name"`.
    pub fn name(&self, id: Id) -> &'f str {
        let id = self.bare(id);
        match self.kind(id) {
            Kind::Name | Kind::Key => Some(self.text(id)),
            Kind::Member => self.last(id).map(|key| self.text(key)),
            Kind::Index => self.last(id).and_then(|key| self.quoted(key)),
            _ => self.quoted(id),
        }
        .filter(|name| name.len() <= 100)
        .unwrap_or_default()
    }

    /// The name of what a call calls.
    pub fn callee(&self, call: Id) -> &'f str {
        self.first(call).map(|callee| self.name(callee)).unwrap_or_default()
    }

    /// The `a` of `a.b(...)`.
    pub fn receiver(&self, call: Id) -> Option<Id> {
        let callee = self.bare(self.first(call)?);
        self.first(callee).filter(|_| matches!(self.kind(callee), Kind::Member | Kind::Index))
    }

    pub fn file(&self, id: Id) -> &'f (Id, String) {
        let files = &self.forest.files;
        &files[files.partition_point(|(root, _)| *root <= id) - 1]
    }

    /// `shown` gives the excerpt.
    pub fn place(&self, id: Id, shown: Id) -> CodePlace {
        let (root, path) = self.file(id);
        let line_of = |id: Id| self.line_ends.partition_point(|end| *end < self.node(id).start as usize);
        let words: Vec<_> = self.opening(shown, EXCERPT).split_whitespace().collect();
        CodePlace {
            dependency: None,
            file: path.as_str().into(),
            line: Some((line_of(id) - line_of(*root) + 1) as u32),
            excerpt: words.join(" ").into(),
        }
    }
}
