//! Ties each use of a name to what defines it. Local names go by scope. Between files, and for
//! properties, the spelling has to do, so common spellings are not followed there.

use crate::among;
use crate::program::Program;
use crate::syntax::{Id, Kind, Role};

const COMMON: &str = "url uri href host hostname origin base path name value default data options config get set \
    post request send call apply then run init start exports length type message";
/// A property that is spelt out more often than this is many different things.
const MOST_MENTIONS: usize = 60;
const MOST_FOLLOWED: usize = 64;
/// How many definitions deep the object of a member is looked for.
const DEEPEST: usize = 3;

impl<'f> Program<'f> {
    /// The scope in which this occurrence declares its name. An import declares nothing, since its
    /// name belongs to another file.
    pub(crate) fn declares_in(&self, id: Id) -> Option<Id> {
        let parent = self.parent(id);
        let declares = match self.kind(parent) {
            _ if self.kind(id) != Kind::Name => false,
            Kind::Function if self.role(id) == Role::Name => return Some(self.scope(parent)),
            Kind::Function => self.role(id) == Role::Parameter,
            Kind::Class => self.role(id) == Role::Name,
            Kind::Declare | Kind::For => self.is_first(id),
            Kind::Alias => !self.is_first(id),
            Kind::Parameters => true,
            Kind::Other => self.entered(id).is_some(),
            Kind::Pattern => self.unpacked(parent).is_none_or(|from| !self.is_module(from)),
            Kind::Pair => !self.is_first(id) && self.kind(self.parent(parent)) == Kind::Pattern,
            _ => false,
        };
        declares.then(|| self.scope(id))
    }

    /// The `value` of `with value as name`.
    fn entered(&self, name: Id) -> Option<Id> {
        let (target, whole) = (self.parent(name), self.parent(self.parent(name)));
        (self.kind(whole) == Kind::As && !self.is_first(target)).then_some(whole + 1)
    }

    /// What a pattern takes apart.
    pub fn unpacked(&self, pattern: Id) -> Option<Id> {
        self.child(self.parent(pattern), Role::Value).filter(|value| *value != pattern)
    }

    fn is_module(&self, id: Id) -> bool {
        let id = self.bare(id);
        self.kind(id) == Kind::Call
            && ["require(", "import("].iter().any(|call| self.text(id).starts_with(call))
    }

    fn binding(&self, id: Id) -> Option<Id> {
        let outer = |scope: &Id| Some(self.scope(*scope)).filter(|outer| outer != scope && self.step());
        let start = self.declares_in(id).unwrap_or(self.scope(id));
        std::iter::successors(Some(start), outer)
            .find(|scope| self.declared.contains(&(*scope, self.text(id))))
    }

    fn is_property(&self, id: Id) -> bool {
        let parent = self.parent(id);
        self.kind(id) == Kind::Key
            || (self.kind(parent) == Kind::Member && !self.is_first(id))
            || (self.kind(parent) == Kind::Pair && self.is_first(id))
    }

    /// The occurrences that may mean the same thing as this one.
    fn related(&self, id: Id) -> Vec<Id> {
        let name = self.text(id);
        let all = self.occurrences.get(name).map(Vec::as_slice).unwrap_or_default();
        let within = |scope: Id| {
            let range = self.subtree(scope);
            &all[all.partition_point(|it| *it < range.start)..all.partition_point(|it| *it < range.end)]
        };
        let (is_property, file) = (self.is_property(id), self.file(id).0);
        let binding = if is_property { None } else { self.binding(id) };
        let is_rare = name.len() > 3 && all.len() <= MOST_MENTIONS && !among(COMMON, name);
        let is_local = binding.is_some_and(|scope| scope != file);
        let is_same = |other: &Id| {
            let in_file = self.subtree(file).contains(other);
            if self.is_property(*other) {
                return !is_local && (is_rare || (in_file && self.is_on_self(*other) && self.is_on_self(id)));
            }
            match self.binding(*other) {
                other if is_local || (in_file && !is_property) => other == binding,
                Some(scope) if self.kind(scope) != Kind::File => false,
                _ if is_property => is_rare || (in_file && self.is_on_self(id) && self.is_on_self(*other)),
                other => other.is_none() || binding.is_none(),
            }
        };
        let candidates = match binding {
            Some(scope) if is_local => within(scope),
            _ if name.len() <= 2 || (is_property && !is_rare) => within(file),
            _ => all,
        };
        candidates.iter().copied().take_while(|_| self.step()).filter(is_same).take(MOST_FOLLOWED).collect()
    }

    /// `this.name`, or a member's definition in a class.
    fn is_on_self(&self, id: Id) -> bool {
        let parent = self.parent(id);
        match self.kind(parent) {
            Kind::Member => matches!(self.text(parent + 1), "this" | "self" | "cls"),
            Kind::Function | Kind::Assign | Kind::Declare if self.is_first(id) => {
                let above = self.ancestry(parent).skip(1).take(3).map(|above| self.kind(above));
                above.take_while(|kind| *kind != Kind::Function).any(|kind| kind == Kind::Class)
            }
            _ => false,
        }
    }

    /// The whole member where the occurrence is its property.
    fn expression(&self, id: Id) -> Id {
        let parent = self.parent(id);
        if self.kind(parent) == Kind::Member && !self.is_first(id) { parent } else { id }
    }

    fn occurrence(&self, expression: Id) -> Option<Id> {
        match self.kind(expression) {
            Kind::Name | Kind::Key => Some(expression),
            Kind::Member => self.last(expression),
            _ => None,
        }
    }

    fn is_definition(&self, expression: Id) -> bool {
        let is_target =
            matches!(self.kind(self.parent(expression)), Kind::Assign | Kind::Pair | Kind::Function);
        self.declares_in(expression).is_some()
            || (is_target && self.is_first(expression) && self.role(expression) != Role::Then)
    }

    /// The expressions that read what is defined at `target`.
    pub fn uses(&self, target: Id) -> Vec<Id> {
        let related = self.occurrence(target).map(|id| self.related(id)).unwrap_or_default();
        related.into_iter().map(|id| self.expression(id)).filter(|id| !self.is_definition(*id)).collect()
    }

    pub fn definitions(&self, expression: Id) -> Vec<Id> {
        let related = self.occurrence(expression).map(|id| self.related(id)).unwrap_or_default();
        related.into_iter().map(|id| self.expression(id)).filter(|id| self.is_definition(*id)).collect()
    }

    /// The expressions, functions and classes that a name, a member or a call may stand for.
    pub fn values(&self, expression: Id) -> Vec<Id> {
        self.values_within(expression, DEEPEST)
    }

    fn values_within(&self, expression: Id, depth: usize) -> Vec<Id> {
        let id = self.bare(expression);
        let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
        match (self.kind(id), self.first(id)) {
            (Kind::Call, _) => self.functions(id).into_iter().flat_map(|it| self.results(it)).collect(),
            (Kind::Member | Kind::Index, Some(object)) => {
                let mut found = self.properties(object, self.name(id), depth);
                if found.is_empty() {
                    found.extend(self.definitions(id).into_iter().flat_map(|it| self.defined_as(it, depth)));
                }
                found
            }
            _ => self.definitions(id).into_iter().flat_map(|it| self.defined_as(it, depth)).collect(),
        }
    }

    fn properties(&self, object: Id, name: &str, depth: usize) -> Vec<Id> {
        let mut objects = vec![object];
        for _ in 0..depth {
            let resolve =
                |id: Id| if self.kind(id) == Kind::Object { vec![id] } else { self.values_within(id, depth) };
            objects = objects.into_iter().flat_map(resolve).take(8).collect();
        }
        let entries =
            objects.into_iter().filter(|id| self.kind(*id) == Kind::Object).flat_map(|id| self.children(id));
        let value = |entry: Id| match self.kind(entry) {
            Kind::Pair => self.last(entry).filter(|_| self.name(entry + 1) == name),
            _ => Some(entry).filter(|_| self.kind(entry) == Kind::Name && self.text(entry) == name),
        };
        entries.filter_map(value).collect()
    }

    fn defined_as(&self, target: Id, depth: usize) -> Vec<Id> {
        let parent = self.parent(target);
        let mut values = match self.kind(parent) {
            Kind::Function | Kind::Class if self.role(target) == Role::Name => vec![parent],
            Kind::Alias => vec![parent + 1],
            Kind::Pattern => self
                .unpacked(parent)
                .map(|it| self.properties(it, self.text(target), depth))
                .unwrap_or_default(),
            _ => Vec::from_iter(self.child(parent, Role::Value).filter(|value| *value != target)),
        };
        let function = self.scope(target);
        let is_it = |parameter: &Id| *parameter == target;
        if let Some(position) = self.parameters(function).iter().position(is_it) {
            values.extend(
                self.calls_of(function)
                    .filter_map(|call| self.argument_for(call, position, self.text(target))),
            );
        }
        values
    }

    fn argument_for(&self, call: Id, position: usize, name: &str) -> Option<Id> {
        let is_keyword = |id: &Id| self.kind(*id) == Kind::Pair;
        match self.arguments(call).filter(is_keyword).find(|pair| self.name(pair + 1) == name) {
            Some(pair) => self.last(pair),
            None => self.arguments(call).nth(position).filter(|id| !is_keyword(id)),
        }
    }

    /// Names or patterns, less Python's `self`.
    pub fn parameters(&self, function: Id) -> Vec<Id> {
        if self.kind(function) != Kind::Function {
            return Vec::new();
        }
        let list = self.children(function).find(|child| self.kind(*child) == Kind::Parameters);
        let all = list
            .into_iter()
            .flat_map(|list| self.children(list))
            .chain(self.child(function, Role::Parameter));
        let names =
            all.filter_map(|id| if self.kind(id) == Kind::Declare { self.first(id) } else { Some(id) });
        names.filter(|id| !matches!(self.text(*id), "self" | "cls")).collect()
    }

    /// The package's own functions that a call may run.
    pub fn functions(&self, call: Id) -> Vec<Id> {
        let Some(callee) = self.first(call).map(|callee| self.bare(callee)) else { return Vec::new() };
        let direct = |id: Id| {
            let value = |target: Id| match self.parent(target) {
                parent if self.kind(parent) == Kind::Alias => Some(parent + 1),
                parent if self.role(target) == Role::Name && self.kind(parent) != Kind::Declare => {
                    Some(parent)
                }
                parent => self.child(parent, Role::Value),
            };
            self.definitions(id).into_iter().filter_map(value).collect::<Vec<_>>()
        };
        let renamed =
            |id: Id| if self.kind(self.bare(id)) == Kind::Name { direct(self.bare(id)) } else { vec![id] };
        let body = |id: Id| match self.kind(id) {
            Kind::Class => self.children(self.child(id, Role::Then)?).find(|it| self.is_constructor(*it)),
            kind => (kind == Kind::Function).then_some(id),
        };
        direct(callee).into_iter().flat_map(renamed).chain([callee]).filter_map(body).take(4).collect()
    }

    fn is_constructor(&self, id: Id) -> bool {
        self.kind(id) == Kind::Function
            && self
                .child(id, Role::Name)
                .is_some_and(|name| matches!(self.text(name), "constructor" | "__init__"))
    }

    /// The expressions that a function returns.
    pub fn results(&self, function: Id) -> Vec<Id> {
        let expression = self.child(function, Role::Then).filter(|body| self.kind(*body) != Kind::Block);
        let inside = self.subtree(function).take(2_000).take_while(|_| self.step());
        let returns = inside.filter(|id| self.kind(*id) == Kind::Return && self.scope(*id) == function);
        expression.into_iter().chain(returns.filter_map(|id| self.first(id))).collect()
    }

    /// Where a function is called or handed on, by its name.
    pub fn mentions(&self, function: Id) -> Vec<Id> {
        let named = if self.is_constructor(function) { self.parent(self.parent(function)) } else { function };
        let parent = self.parent(named);
        let is_assigned = matches!(self.kind(parent), Kind::Declare | Kind::Assign | Kind::Pair);
        let name = if is_assigned { self.first(parent) } else { self.child(named, Role::Name) };
        let uses = name.map(|name| self.uses(name)).unwrap_or_default();
        uses.into_iter().filter(|id| !self.subtree(function).contains(id)).collect()
    }

    fn calls_of(&self, function: Id) -> impl Iterator<Item = Id> {
        let callees = self.mentions(function).into_iter().filter(|id| self.is_first(*id));
        callees.map(|id| self.parent(id)).filter(|call| self.kind(*call) == Kind::Call)
    }

    /// The expression with the import or definition behind it, as text to look for a module's name in.
    pub fn origin(&self, expression: Id) -> String {
        let id = self.bare(expression);
        let mut origin = self.opening(id, 80).to_string();
        let root = self.subtree(id).take(8).find(|id| self.kind(*id) == Kind::Name);
        for other in root.map(|root| self.related(root)).unwrap_or_default().into_iter().take(4) {
            let import = self.ancestry(other).take(5).find(|above| self.kind(*above) == Kind::Import);
            let is_declared = self.kind(self.parent(other)) == Kind::Declare && self.is_first(other);
            let value =
                self.child(self.parent(other), Role::Value).filter(|_| is_declared).or(self.entered(other));
            let value = value.filter(|value| self.kind(self.bare(*value)) == Kind::Call);
            let module =
                import.and_then(|import| self.children(import).find(|it| self.kind(*it) == Kind::Text));
            origin.extend(module.or(import).or(value).into_iter().flat_map(|it| [" ", self.opening(it, 60)]));
        }
        origin
    }
}
