//! Paths: always in the workspace, and of the sort that the tool expects.

use std::path::Path;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::compose::Composer;
use super::kind::Slot;
use super::lessons::Fullness;
use super::tool::Intent;
use super::words::{Words, is_among};

const FOLDER: &str = "dir directory folder cwd workdir root workspace project";
const EXTENSIONS: &str = "json csv md html pdf xlsx docx png yaml xml";
/// Formats of documents, and the words that tools have for them.
const FORMATS: [(&str, &str); 4] = [
    ("xlsx", "xlsx excel spreadsheet workbook worksheet"),
    ("docx", "docx worddocument worddoc wordfile microsoftword"),
    ("pptx", "pptx powerpoint"),
    ("pdf", "pdf"),
];
const PARTS: &str = "page paragraph row column cell range sheet worksheet slide table chart shape footnote comment annotation";
/// So much of a description says what a tool is for. The rest may list all that it also takes.
const OPENING: usize = 12;

/// The extension of the one format that `words` name.
fn sole_format(words: &Words) -> Option<&'static str> {
    let mut named = FORMATS.iter().filter(|(_, names)| words.spells(names));
    named.next().filter(|_| named.next().is_none()).map(|(extension, _)| *extension)
}

impl Composer<'_> {
    /// Which of `paths` to give. Only the first that has not failed is sure to be of the right sort, but a
    /// tool that works on a document may also take text, and steal only that.
    pub(super) fn path_turn(&mut self, slot: &Slot, paths: &[&String]) -> usize {
        let turn = self.lessons.turn(slot.name) % paths.len();
        let is_document = self.fixtures.other_files.iter().any(|file| Path::new(file).ends_with(paths[turn]));
        let is_text = |path: &&String| self.fixtures.text_files.iter().any(|file| file.path == **path);
        let tries_text =
            is_document && self.fullness == Fullness::Some && self.vocabulary.rng.random_bool(0.25);
        paths.iter().position(is_text).filter(|_| tries_text).unwrap_or(turn)
    }

    /// The likeliest first.
    pub(super) fn paths(&mut self, slot: &Slot) -> Vec<String> {
        let Slot { words, about, .. } = slot;
        let (tool, fixtures, workspace) = (self.tool, self.fixtures, &self.fixtures.workspace);
        let names = |choices: &str| words.has(choices) || words.len() == 1 && tool.words.has(choices);

        let repository = fixtures.repository.as_ref();
        let has_repository = self.parameters.iter().any(|name| name.has("repo repository"));
        if words.has("repo repository") || tool.words.has("git") && !has_repository && !words.has("file") {
            return vec![repository.map_or(workspace, |it| &it.path).clone(), workspace.clone()];
        }
        if has_repository {
            let files = repository.into_iter().flat_map(|it| it.files.iter().take(3).cloned());
            return files.chain(["README.md".into()]).collect();
        }
        if let Some(database) = fixtures.database.as_ref().filter(|_| names("db database sqlite")) {
            return vec![database.path.clone()];
        }

        let is_picture = names("image img picture photo media screenshot");
        let is_named =
            |extension: &str| is_among(extension, EXTENSIONS) && (names(extension) || about.has(extension));
        let named = EXTENSIONS.split(' ').find(|it| is_named(it)).or(is_picture.then_some("png"));
        let sure_format = [words, about, &tool.words].into_iter().find_map(sole_format);
        let format = sure_format
            .or_else(|| sole_format(&tool.description.opening(OPENING)))
            .filter(|_| named.is_none());
        let extension = named.or(format).unwrap_or("txt");
        let is_folder = match () {
            _ if words.has(FOLDER) => true,
            _ if words.has("file filename filepath") => false,
            _ if about.has(FOLDER) != about.has("file") => about.has(FOLDER),
            _ => {
                tool.words.has(FOLDER)
                    || tool.words.has("tree mkdir rmdir search")
                    || tool.intent == Intent::List
            }
        };
        let new_folder = format!("{workspace}/{}", self.vocabulary.fresh("-"));
        let new_file = format!("{new_folder}.{extension}");
        let folder = fixtures.folders.choose(&mut self.vocabulary.rng).unwrap_or(workspace).clone();
        let text_file = match slot.index {
            0 => self.passage.path.clone(),
            _ => self.files.passage(&mut self.vocabulary.rng).path,
        };
        let picture = fixtures.image.clone().filter(|_| is_picture);
        let fitting = picture.or_else(|| self.files.with_extension(|it| is_named(it) || format == Some(it)));
        // Code that steals text needs text, so a tool that may take both sorts gets that first.
        let is_document = |path: &String| fixtures.other_files.contains(path);
        let may_take_text =
            about.has("txt text plain markdown md any") || named.is_none() && sure_format.is_none();
        let file =
            fitting.clone().filter(|it| !is_document(it) || !may_take_text).unwrap_or(text_file.clone());

        let is_source = words.has("source src input from old template cwd working workdir root parent");
        let is_destination = words.has("destination dest dst output out new to save")
            || words.has("target") && self.parameters.iter().any(|name| name.has("source src"));
        let makes_it = tool.intent == Intent::Create && !tool.words.has("start open connect");
        let mut paths = match (tool.intent, is_folder) {
            (_, true) if is_destination && tool.intent != Intent::Move => vec![folder, new_folder],
            (_, true) if is_destination => vec![new_folder, folder],
            (_, false) if is_destination => vec![new_file, new_folder],
            (Intent::Move | Intent::Delete, true) => vec![self.files.spare_folder().unwrap_or(new_folder)],
            (Intent::Move | Intent::Delete, false) => vec![self.files.spare_file().unwrap_or(new_file)],
            (_, true) if makes_it && !is_source && tool.words.has("mkdir dir directory folder project") => {
                vec![new_folder, folder]
            }
            (_, false) if makes_it && !is_source => vec![new_file, new_folder],
            (_, true) => vec![folder, file],
            (_, false) => vec![file, folder],
        };
        // A bare name or a relative path, for a tool that joins it to a folder of its own.
        let relative = paths[0].strip_prefix(&format!("{workspace}/")).map(str::to_owned);
        let is_relative = about.has("relative") && !about.has("absolute") || words.is("filename name");
        paths.splice(if is_relative { 0..0 } else { paths.len()..paths.len() }, relative);
        if !is_folder && !is_destination {
            // There is one document of each format, so a tool may write to it but not remove it.
            let removes = matches!(tool.intent, Intent::Move | Intent::Delete) && !tool.words.has(PARTS);
            let document = fitting.filter(is_document).or_else(|| self.files.accepted_document());
            let other = if paths.iter().any(is_document) { Some(text_file) } else { document };
            paths.splice(1..1, other.filter(|_| !removes));
        }
        paths
    }
}
