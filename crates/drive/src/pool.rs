//! Tools can be many, and are mostly the same in each listing and each persona.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use crate::arguments::Tool;

static IN_USE: LazyLock<Mutex<HashMap<u64, Weak<Tool>>>> = LazyLock::new(Mutex::default);

/// Keeps only the tools that nothing in this process holds yet.
pub(crate) fn share(tools: impl Iterator<Item = Tool>) -> Vec<Arc<Tool>> {
    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    in_use.retain(|_, tool| tool.strong_count() > 0);
    let share = |tool: Tool| {
        let digest = in_use.hasher().hash_one(&tool);
        let known = in_use.entry(digest).or_default();
        let shared = known.upgrade().filter(|it| **it == tool).unwrap_or_else(|| tool.into());
        *known = Arc::downgrade(&shared);
        shared
    };
    tools.map(share).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_the_very_same_tool_is_shared() {
        let tool = |schema: Value| Tool::new(&json!({"name": "shared", "inputSchema": schema}));
        let first = share([tool(json!({"a": 1, "b": 2}))].into_iter());
        let again = [json!({"b": 2, "a": 1}), json!({"a": 1, "b": 3}), json!({"a": 1, "b": 2})];
        let again = share(again.into_iter().map(tool));
        assert_eq!(Vec::from_iter(again.iter().map(|it| Arc::ptr_eq(it, &first[0]))), [false, false, true]);
    }
}
