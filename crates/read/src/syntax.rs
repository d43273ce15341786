//! Parses JavaScript and Python into one flat tree that has the same few kinds for both.
//!
//! Nodes lie in source order, and each knows where its subtree ends, so that nothing has to recurse
//! over the depth of a hostile file.

use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, Parser, TreeCursor};

/// The parser's memory grows with a file's tokens, for which its punctuation and lines stand.
const MOST_MARKS: usize = 1_500_000;

pub(crate) type Id = usize;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    JavaScript,
    Python,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    File,
    Block,
    Import,
    Class,
    Function,
    Parameters,
    /// Gives a value to a new name.
    Declare,
    Assign,
    /// `original as alias`.
    Alias,
    /// Python's `value as name`.
    As,
    For,
    /// A statement or an expression.
    If,
    Return,
    /// Any other statement that leaves a block.
    Leave,
    Call,
    Arguments,
    Member,
    Index,
    Object,
    /// In an object, a pattern or a call.
    Pair,
    Pattern,
    List,
    Name,
    /// The name of a property.
    Key,
    Text,
    Number,
    True,
    False,
    Not,
    And,
    Or,
    Equal,
    Unequal,
    In,
    NotIn,
    Order,
    Plus,
    Times,
    Quotient,
    /// Has the value of what is in it: brackets, `await`, a placeholder in a string.
    Wrap,
    Other,
}

/// What a node is to its parent, where its position does not say.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Name,
    Value,
    Parameter,
    Condition,
    Then,
    Else,
    None,
}

pub(crate) struct Node {
    pub kind: Kind,
    pub role: Role,
    /// A file is its own parent and scope.
    pub parent: u32,
    /// The function or file around it.
    pub scope: u32,
    /// The first node after its subtree.
    pub after: u32,
    pub start: u32,
    pub end: u32,
}

/// All files of one package.
#[derive(Default)]
pub(crate) struct Forest {
    pub source: String,
    pub nodes: Vec<Node>,
    pub files: Vec<(Id, String)>,
}

pub(crate) enum Parsed {
    Wholly,
    WithErrors,
    Abandoned,
}

impl Forest {
    pub fn add(
        &mut self,
        path: &str,
        text: &str,
        language: Language,
        must_stop: &dyn Fn() -> bool,
    ) -> Parsed {
        let Some(tree) = parse(text, language, must_stop) else { return Parsed::Abandoned };
        let (offset, first) = (self.source.len(), self.nodes.len());
        self.source.push_str(text);
        self.files.push((first, path.into()));
        self.flatten(tree.walk(), offset, language);
        // Lines count from the top of the file, not from its first token.
        self.nodes[first].start = offset as u32;
        if tree.root_node().has_error() { Parsed::WithErrors } else { Parsed::Wholly }
    }

    fn flatten(&mut self, mut cursor: TreeCursor, offset: usize, language: Language) {
        let mut open: Vec<Id> = Vec::new();
        loop {
            let node = cursor.node();
            let is_kept =
                node.is_named() && !matches!(node.kind(), "comment" | "string_content" | "string_fragment");
            if is_kept || open.is_empty() {
                let id = self.nodes.len();
                let parent = open.last().copied().unwrap_or(id);
                let is_no_scope = |around: &&Node| !matches!(around.kind, Kind::Function | Kind::File);
                self.nodes.push(Node {
                    kind: if open.is_empty() { Kind::File } else { kind(node.kind(), language) },
                    role: role(cursor.field_name()),
                    parent: parent as u32,
                    scope: self
                        .nodes
                        .get(parent)
                        .filter(is_no_scope)
                        .map_or(parent as u32, |around| around.scope),
                    after: id as u32 + 1,
                    start: (offset + node.start_byte()) as u32,
                    end: (offset + node.end_byte()) as u32,
                });
                if cursor.goto_first_child() {
                    open.push(id);
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(id) = open.pop().filter(|_| cursor.goto_parent()) else { return };
                self.close(id, cursor.node().kind());
            }
        }
    }

    fn close(&mut self, id: Id, name: &str) {
        self.nodes[id].after = self.nodes.len() as u32;
        let Some(first) = self.nodes.get(id + 1) else { return };
        let second = first.after as usize;
        let between =
            |from: u32, to: u32| self.source.get(from as usize..to as usize).unwrap_or_default().trim();
        match (name, self.nodes.get(second)) {
            (
                "binary_expression" | "binary_operator" | "boolean_operator" | "comparison_operator",
                Some(next),
            ) => {
                self.nodes[id].kind = operator(between(first.end, next.start));
            }
            ("unary_expression", _) if between(self.nodes[id].start, first.start) == "!" => {
                self.nodes[id].kind = Kind::Not;
            }
            ("conditional_expression", Some(next)) => {
                for (child, role) in
                    [(id + 1, Role::Then), (second, Role::Condition), (next.after as Id, Role::Else)]
                {
                    self.nodes.get_mut(child).into_iter().for_each(|child| child.role = role);
                }
            }
            ("import_specifier" | "export_specifier" | "aliased_import", Some(_)) => {
                self.nodes[id].kind = Kind::Alias
            }
            _ => {}
        }
    }
}

fn parse(text: &str, language: Language, must_stop: &dyn Fn() -> bool) -> Option<tree_sitter::Tree> {
    if text.bytes().filter(|byte| byte.is_ascii_punctuation() || *byte == b'\n').count() > MOST_MARKS {
        return None;
    }
    let grammar = match language {
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::Python => tree_sitter_python::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    let mut progress = |_: &_| if must_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
}

fn kind(name: &str, language: Language) -> Kind {
    match name {
        "identifier" | "this" | "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
            Kind::Name
        }
        "property_identifier" | "private_property_identifier" => Kind::Key,
        "member_expression" | "attribute" => Kind::Member,
        "call_expression" | "new_expression" | "call" => Kind::Call,
        "arguments" | "argument_list" => Kind::Arguments,
        "string" | "template_string" => Kind::Text,
        "number" | "integer" | "float" => Kind::Number,
        "true" => Kind::True,
        "false" => Kind::False,
        "statement_block" | "block" => Kind::Block,
        "import_statement" | "import_from_statement" => Kind::Import,
        "class" | "class_declaration" | "class_definition" => Kind::Class,
        "function_declaration"
        | "function_expression"
        | "arrow_function"
        | "method_definition"
        | "generator_function"
        | "generator_function_declaration"
        | "function_definition"
        | "lambda" => Kind::Function,
        "formal_parameters" | "parameters" | "lambda_parameters" => Kind::Parameters,
        "variable_declarator"
        | "assignment"
        | "named_expression"
        | "assignment_pattern"
        | "object_assignment_pattern"
        | "default_parameter"
        | "typed_default_parameter"
        | "typed_parameter" => Kind::Declare,
        "assignment_expression" | "augmented_assignment_expression" | "field_definition" => Kind::Assign,
        "as_pattern" => Kind::As,
        "for_in_statement" => Kind::For,
        "for_statement" if language == Language::Python => Kind::For,
        "if_statement"
        | "elif_clause"
        | "while_statement"
        | "ternary_expression"
        | "conditional_expression" => Kind::If,
        "return_statement" => Kind::Return,
        "throw_statement" | "raise_statement" | "continue_statement" | "break_statement" => Kind::Leave,
        "subscript_expression" | "subscript" => Kind::Index,
        "object" | "dictionary" => Kind::Object,
        "pair" | "pair_pattern" | "keyword_argument" => Kind::Pair,
        "object_pattern" => Kind::Pattern,
        "array" | "list" | "tuple" | "set" => Kind::List,
        "not_operator" => Kind::Not,
        "concatenated_string" => Kind::Plus,
        "parenthesized_expression"
        | "await_expression"
        | "await"
        | "template_substitution"
        | "interpolation"
        | "sequence_expression"
        | "spread_element"
        | "dictionary_splat"
        | "dotted_name" => Kind::Wrap,
        _ => Kind::Other,
    }
}

fn operator(sign: &str) -> Kind {
    match sign {
        "&&" | "and" => Kind::And,
        "||" | "??" | "or" => Kind::Or,
        "==" | "===" | "is" => Kind::Equal,
        "!=" | "!==" | "is not" => Kind::Unequal,
        "in" => Kind::In,
        "not in" => Kind::NotIn,
        "<" | ">" | "<=" | ">=" => Kind::Order,
        "+" | "%" => Kind::Plus,
        "*" => Kind::Times,
        "/" | "//" => Kind::Quotient,
        _ => Kind::Other,
    }
}

fn role(field: Option<&str>) -> Role {
    match field {
        Some("name") => Role::Name,
        Some("value" | "right") => Role::Value,
        Some("parameter") => Role::Parameter,
        Some("condition") => Role::Condition,
        Some("consequence" | "body") => Role::Then,
        Some("alternative") => Role::Else,
        _ => Role::None,
    }
}
