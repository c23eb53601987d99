//! Counts the entries that are alike, and keeps the end, the errors and what is rare.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    Tail,
    entries::{Entry, entries, is_indented},
};
use crate::report::{Level, LogEntry};

/// What is shown of one line.
pub const MAX_LINE_BYTES: usize = 500;
/// A stack trace up to this size is kept whole.
const MAX_ENTRY_BYTES: usize = 4000;
const LAST_ENTRIES: usize = 5;
/// How many entries are kept beside the last ones, and in how many bytes.
const ERRORS: (usize, usize) = (10, 5000);
const WARNINGS: (usize, usize) = (5, 800);
const RARE: (usize, usize) = (4, 400);
const STATUS_CODES: &[&str] = &["400", "401", "403", "404", "429", "500", "502", "503", "504"];
/// From this many entries that differ in a word or two, those words are taken for values.
const MIN_VARIANTS: usize = 4;

/// Entries that are alike, by their places in the log.
struct Group {
    first: usize,
    last: usize,
    count: u32,
}

pub fn condense(tail: &Tail) -> Vec<LogEntry> {
    let entries = entries(tail);
    let mut groups = group(&entries);
    groups.sort_by_key(|group| group.last);
    let level = |group: &Group| entries[group.last].level;

    let end = groups.len().saturating_sub(LAST_ENTRIES);
    let mut kept: Vec<_> = groups.split_off(end);
    // The gravest first, and of those the ones that began last: an old error is seldom the news.
    groups.sort_by_key(|it| {
        let rarity = if level(it) == Level::Routine { it.count } else { 0 };
        (Reverse(level(it)), rarity, Reverse(it.first))
    });
    let mut room = [RARE, WARNINGS, ERRORS];
    for group in groups {
        let (count, bytes) = &mut room[(level(&group) as usize).min(2)];
        let size = size(&entries[group.last].lines).min(MAX_ENTRY_BYTES);
        if *count > 0 && size <= *bytes {
            (*count, *bytes) = (*count - 1, *bytes - size);
            kept.push(group);
        }
    }
    kept.sort_by_key(|group| group.last);
    let describe = |Group { first, last, count }| {
        let entry: &Entry = &entries[last];
        let text = shorten(&entry.lines).join("\n");
        LogEntry { text, level: entry.level, count, first: entries[first].at, last: entry.at }
    };
    kept.into_iter().map(describe).collect()
}

/// The words of a text, less its numbers, ids and addresses. Equal for repeats of one error.
pub fn shape<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let words = lines.filter(|line| !is_indented(line)).flat_map(|line| {
        let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        line.split(|c: char| c.is_whitespace() || "=:,;/\"'()[]{}".contains(c))
    });
    let is_value = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit() || c == '@') && !STATUS_CODES.contains(&word)
    };
    words.filter(|word| !word.is_empty()).map(|it| if is_value(it) { "#" } else { it }).collect()
}

fn group(entries: &[Entry]) -> Vec<Group> {
    /// Bounds the comparisons in a log where no two lines are alike.
    const MAX_FAMILIES: usize = 50;
    let mut exact = HashMap::<_, Group>::new();
    for (place, entry) in entries.iter().enumerate() {
        let key = (entry.level as u8, shape(entry.lines.iter().map(String::as_str)));
        let group = exact.entry(key).or_insert(Group { first: place, last: place, count: 0 });
        (group.last, group.count) = (place, group.count + 1);
    }
    let mut exact: Vec<_> = exact.into_iter().collect();
    exact.sort_by_key(|(_, group)| group.first);

    let mut families = HashMap::<_, Vec<(Vec<&str>, Vec<Group>)>>::new();
    for ((level, words), group) in exact {
        let of_length = families.entry((level, words.len())).or_default();
        let is_variant = |of: &[&str]| {
            let differing = of.iter().zip(&words).filter(|(a, b)| a != b).count();
            differing <= (words.len() / 4).min(2)
        };
        match of_length.iter_mut().take(MAX_FAMILIES).find(|(of, _)| is_variant(of)) {
            Some((_, members)) => members.push(group),
            None => of_length.push((words, vec![group])),
        }
    }
    let merge = |a: Group, b: Group| Group {
        first: a.first.min(b.first),
        last: a.last.max(b.last),
        count: a.count + b.count,
    };
    let families = families.into_values().flatten().map(|(_, members)| members);
    families
        .flat_map(|members| match members.len() {
            ..MIN_VARIANTS => members,
            _ => members.into_iter().reduce(merge).into_iter().collect(),
        })
        .collect()
}

fn size(lines: &[String]) -> usize {
    lines.iter().map(|line| line.len().min(MAX_LINE_BYTES) + 1).sum()
}

/// A trace that is too long loses the middle of each run of frames, so that every "Caused by" stays.
fn shorten(lines: &[String]) -> Vec<String> {
    let mut shown = lines.to_vec();
    for frames in [8, 4, 1] {
        if size(&shown) > MAX_ENTRY_BYTES {
            let runs = lines.chunk_by(|a, b| is_indented(a) && is_indented(b));
            shown = runs.flat_map(|run| ends(run, frames)).collect();
        }
    }
    for count in [20, 8, 3] {
        if size(&shown) > MAX_ENTRY_BYTES {
            shown = ends(lines, count);
        }
    }
    shown
}

/// The first and the last `count` lines.
fn ends(lines: &[String], count: usize) -> Vec<String> {
    let left_out = lines.len().saturating_sub(2 * count);
    if left_out < 2 {
        return lines.to_vec();
    }
    let gap = [format!("  [{left_out} lines left out]")];
    [&lines[..count], &gap, &lines[count + left_out..]].concat()
}
