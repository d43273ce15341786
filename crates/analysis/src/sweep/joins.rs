//! Puts back together what was sent in pieces.

use std::collections::{HashMap, HashSet};

/// Bytes joined from several events.
pub(crate) struct Joined<T> {
    pub bytes: Vec<u8>,
    starts: Vec<(usize, T)>,
}

impl<T> Joined<T> {
    /// The event that contributed the byte at `offset`.
    pub fn source(&self, offset: usize) -> Option<&T> {
        let after = self.starts.partition_point(|(start, _)| *start <= offset);
        self.starts[..after].last().map(|(_, source)| source)
    }
}

pub(crate) fn join_pieces<T>(pieces: impl IntoIterator<Item = (T, impl AsRef<[u8]>)>) -> Joined<T> {
    let mut joined = Joined { bytes: Vec::new(), starts: Vec::new() };
    for (source, piece) in pieces {
        joined.starts.push((joined.bytes.len(), source));
        joined.bytes.extend(piece.as_ref());
    }
    joined
}

/// The likely messages in a series of subdomains. Senders add counters and fixed labels to each
/// query and may send them out of order, so there are several readings.
pub(crate) fn join_names<T: Copy>(queries: &[(T, String)]) -> Vec<Joined<T>> {
    // A resolver asks for each name more than once.
    let mut known = HashSet::new();
    let distinct = queries.iter().filter(|(_, name)| known.insert(name));
    let mut queries: Vec<(T, Vec<&str>)> =
        distinct.map(|(source, name)| (*source, name.split('.').collect())).collect();
    if queries.len() < 2 {
        return Vec::new();
    }
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for label in queries.iter().flat_map(|(_, labels)| labels) {
        *uses.entry(label).or_default() += 1;
    }
    let varying = |labels: &[&str]| -> String {
        let labels =
            labels.iter().filter(|label| uses[*label] == 1 && counter(label) != Some((*label).len()));
        labels.map(|label| counter(label).and_then(|end| label.get(end + 1..)).unwrap_or(label)).collect()
    };
    let column =
        |labels: &[&str], from_end: usize| labels.iter().rev().nth(from_end).map(|label| label.to_string());
    let widest =
        queries[0].1.iter().rev().enumerate().max_by_key(|(_, label)| label.len()).map_or(0, |(at, _)| at);

    let read = |queries: &[(T, Vec<&str>)], piece: &dyn Fn(&[&str]) -> String| {
        join_pieces(queries.iter().map(|(source, labels)| (*source, piece(labels))))
    };
    let mut readings = vec![
        read(&queries, &|labels| labels.concat()),
        read(&queries, &varying),
        read(&queries, &|labels| column(labels, widest).unwrap_or_default()),
    ];
    queries.sort_by_cached_key(|(_, labels)| {
        let numbers = labels.iter().filter_map(|label| {
            label[..counter(label)?].trim_start_matches(char::is_alphabetic).parse().ok()
        });
        numbers.collect::<Vec<u32>>()
    });
    readings.push(read(&queries, &varying));
    readings.dedup_by(|next, last| next.bytes == last.bytes);
    readings
}

/// The length of a sequence number such as `7` or `p12`, where a label is one or starts with one and a dash.
fn counter(label: &str) -> Option<usize> {
    let head = label.split(['-', '_']).next()?;
    let digits = head.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(head);
    ((1..=3).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some(head.len())
}
