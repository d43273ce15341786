//! Listed items can be large, and are mostly the same in each listing and each persona.

use std::collections::HashMap;
use std::hash::RandomState;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use quaranta_record::{digest_as_written, tight_copy};
use serde_json::Value;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
static IN_USE: LazyLock<Mutex<HashMap<u64, Weak<Value>>>> = LazyLock::new(Mutex::default);

/// Copies only the items that nothing in this process holds yet.
pub(crate) fn share(items: &[Value]) -> Vec<Arc<Value>> {
    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    in_use.retain(|_, item| item.strong_count() > 0);
    let share = |item: &Value| {
        // Equal values may order their fields differently, and arguments are written in that order.
        let known = in_use.entry(digest_as_written(&HASHER, item).0).or_default();
        let shared = known.upgrade().filter(|it| **it == *item).unwrap_or_else(|| tight_copy(item).into());
        *known = Arc::downgrade(&shared);
        shared
    };
    items.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_very_same_item_is_shared() {
        let first = share(&[json!({"a": 1, "b": 2})]);
        let again = share(&[json!({"b": 2, "a": 1}), json!({"a": 1, "b": 3}), json!({"a": 1, "b": 2})]);
        assert_eq!(Vec::from_iter(again.iter().map(|it| Arc::ptr_eq(it, &first[0]))), [false, false, true]);
    }
}
