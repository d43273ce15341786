//! What the user brings to a run: files, calls and replies. All is read before anything runs.

mod fixtures;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use quaranta_drive::Script;
use quaranta_gateway::Routes;
use quaranta_world::World;

use crate::Error;
use fixtures::Fixtures;

const SCRIPT_LIMIT: u64 = 8 << 20;
const UPSTREAM_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub(crate) fixtures: Arc<Fixtures>,
    pub(crate) script: Option<Script>,
    pub(crate) routes: Option<Arc<Routes>>,
}

impl Inputs {
    /// The folder's files will be in the workspace.
    pub fn read_fixtures(&mut self, folder: &Path) -> Result<(), Error> {
        self.fixtures = Fixtures::read(folder)?.into();
        Ok(())
    }

    pub fn read_script(&mut self, file: &Path) -> Result<(), Error> {
        let hint = r#"a script is JSON in UTF-8 with no comments or trailing commas, such as [{"tool": "search", "arguments": {"query": "renewal"}}]"#;
        self.script = Some(read(file, SCRIPT_LIMIT, Script::parse).map_err(|error| error.with_hint(hint))?);
        Ok(())
    }

    /// A HAR capture or a routes file.
    pub fn read_upstream(&mut self, file: &Path) -> Result<(), Error> {
        let hint = r#"give a HAR capture with its content, or JSON in UTF-8 with no comments or trailing commas, such as [{"path": "/v1/me", "body": {"id": 1}}]"#;
        self.routes =
            Some(read(file, UPSTREAM_LIMIT, Routes::parse).map_err(|error| error.with_hint(hint))?.into());
        Ok(())
    }

    pub(crate) fn add_to(&self, world: &mut World) {
        for body in self.routes.iter().flat_map(|routes| routes.bodies()) {
            world.mark_phrases("API replies", None, body);
        }
        world.add_fixtures(&self.fixtures.files);
    }
}

fn read<T>(path: &Path, limit: u64, parse: fn(&str) -> Result<T, String>) -> Result<T, Error> {
    let fault = |cause: String| Error::new(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if size.map_err(|error| fault(error.to_string()))? as u64 > limit {
        return Err(fault(format!("it is larger than {} MiB", limit >> 20)));
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        fault(format!("line {line} is not in the UTF-8 encoding"))
    })?;
    parse(text.trim_start_matches('\u{feff}')).map_err(fault)
}
