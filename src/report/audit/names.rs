//! The names that a run has seen, and whose they are. Only their hashes are kept, and only so many.

use std::{collections::HashMap, hash::BuildHasher, ops::Range};

use super::words::{self, is_common, is_compound, is_platform, is_separator, stems, words};

/// Of other tenants' names, and again of all other words. Together they take under 5 MB.
pub(super) const MAX_NAMES: usize = 110_000;
/// How many pieces of a word in the answer are tried as one name.
const MAX_PIECES: usize = 12;

/// How a word was seen. It may have been seen in several ways.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Seen {
    /// In the owner's alert, evidence or output.
    Own = 1,
    /// As a piece of such a word, as `payment` is of `payment-api`.
    Piece = 1 << 1,
    /// As a workload of the owner's, after which its other objects are named.
    Workload = 1 << 2,
    /// As a namespace in the scope.
    Home = 1 << 3,
    /// As the name of a cluster-level object.
    Shared = 1 << 4,
    /// As a name in another namespace.
    Foreign = 1 << 5,
    /// As a name that did not say whose it is.
    Stray = 1 << 6,
}

#[derive(Clone, Copy, Default)]
struct Sightings(u8);

impl Sightings {
    fn has(self, seen: Seen) -> bool {
        self.0 & seen as u8 != 0
    }
}

#[derive(Default)]
pub(super) struct Names {
    seen: HashMap<u64, Sightings, foldhash::fast::RandomState>,
    others: usize,
    suspects: usize,
}

impl Names {
    /// A name could not be kept, so no answer can be checked.
    pub fn has_overflowed(&self) -> bool {
        self.suspects > MAX_NAMES
    }

    /// Known as another tenant's, and not as the owner's.
    pub fn is_foreign(&self, word: &str) -> bool {
        let seen = self.get(word);
        seen.has(Seen::Foreign) && !seen.has(Seen::Own)
    }

    /// Whether it is a node, or a pod of the owner's with a name so random that no other namespace has one like it.
    pub fn is_unique(&self, name: &str) -> bool {
        let seen = self.get(name);
        !seen.has(Seen::Foreign)
            && (seen.has(Seen::Shared) && is_compound(name)
                || seen.has(Seen::Own) && stems(name).count() >= 2)
    }

    /// Notes a word, and what it shows besides: the labels of a host name, and the workload of a pod. Says whether
    /// that is news.
    pub fn note(&mut self, word: &str, seen: Seen) -> bool {
        let is_news = self.mark(word, seen);
        if is_news && word.bytes().any(is_separator) {
            self.note_parts(word, seen);
        }
        is_news
    }

    fn note_parts(&mut self, word: &str, seen: Seen) {
        let is_suspect = matches!(seen, Seen::Foreign | Seen::Stray);
        // The kubelet writes `POD_NAMESPACE`.
        let has_hyphen = word.contains('-');
        let in_cluster = word.split_once(".svc").map_or(0, |(host, _)| host.split('.').count());
        for (place, label) in word.split(|c| c == '.' || (c == '_' && has_hyphen)).enumerate() {
            let is_name = place < in_cluster || (place == 0 && is_compound(label));
            if !label.contains(char::is_alphabetic) || (is_suspect && !is_name) {
                continue;
            }
            self.mark(label, seen);
            for stem in stems(label) {
                self.mark(stem, seen);
                if seen == Seen::Own {
                    self.mark(stem, Seen::Workload);
                }
            }
            if seen == Seen::Own {
                label.split(['-', '_']).for_each(|piece| _ = self.mark(piece, Seen::Piece));
            }
        }
    }

    /// Whether that is news. Past the bound an owner's word is forgotten, which can only cut more.
    pub fn mark(&mut self, word: &str, seen: Seen) -> bool {
        let hash = self.hash(word);
        if let Some(known) = self.seen.get_mut(&hash) {
            let is_news = !known.has(seen);
            known.0 |= seen as u8;
            return is_news;
        }
        let is_suspect = matches!(seen, Seen::Foreign | Seen::Stray);
        let count = if is_suspect { &mut self.suspects } else { &mut self.others };
        *count += 1;
        *count <= MAX_NAMES && self.seen.insert(hash, Sightings(seen as u8)).is_none()
    }

    /// The first name in the line that is not the owner's to see.
    pub fn find(&self, line: &str) -> Option<String> {
        if self.suspects == 0 && self.others == 0 {
            return None;
        }
        // Some models write hyphens that do not break. Markdown may stand within a name, or between two.
        let line = line.replace(['\u{2010}', '\u{2011}', '\u{2013}'], "-");
        let bare = line.replace(['\\', '*', '`', '\u{ad}', '\u{200b}'], "");
        [line, bare].iter().find_map(|line| {
            words(line).find_map(|word| Some(line[self.find_in(line, word)?].to_owned()))
        })
    }

    /// A name may be a part of a word, as `ledger` is of `ledger-1.billing.svc`, but not of a word that is the owner's.
    fn find_in(&self, line: &str, word: Range<usize>) -> Option<Range<usize>> {
        let gaps = || word.clone().filter(|&at| is_separator(line.as_bytes()[at]));
        let starts: Vec<_> = [word.start].into_iter().chain(gaps().map(|at| at + 1)).collect();
        let ends: Vec<_> = gaps().chain([word.end]).collect();
        let (mut own_until, mut excused_until) = (0, 0);
        for (first, &start) in starts.iter().enumerate() {
            let whole = Some(&word.end).filter(|_| first == 0);
            for &end in whole.into_iter().chain(ends[first..].iter().take(MAX_PIECES).rev()) {
                let seen = self.get(&line[start..end]);
                if end <= own_until || seen.has(Seen::Own) {
                    own_until = own_until.max(end);
                    break;
                }
                if !seen.has(Seen::Foreign) && !seen.has(Seen::Stray) {
                    continue;
                }
                let name = line[start..end].to_ascii_lowercase();
                if is_platform(&name) {
                    own_until = end;
                    break;
                }
                if !seen.has(Seen::Foreign)
                    && (end <= excused_until || seen.has(Seen::Shared) || self.is_excused(&name))
                {
                    excused_until = excused_until.max(end);
                    continue;
                }
                let is_plain = !name.bytes().any(is_separator);
                let is_ordinary = is_plain && (seen.has(Seen::Piece) || is_common(&name));
                let is_whole = (start..end) == word || line[end..].starts_with(".svc");
                if !is_ordinary || (is_whole && stands_as_name(&line[..start], &line[end..])) {
                    return Some(start..end);
                }
            }
        }
        None
    }

    /// For a name that did not say whose it is: it is named after the owner's namespace or workload, or it is a phrase
    /// such as `read-only`.
    fn is_excused(&self, name: &str) -> bool {
        let pieces = || name.split(['-', '_', '.']);
        let gaps = name.bytes().enumerate().filter(|(_, byte)| is_separator(*byte));
        let is_named_after = |(at, _)| {
            let (start, end) = (&name[..at], &name[at + 1..]);
            self.get(start).has(Seen::Home)
                || (self.get(start).has(Seen::Workload) && !is_common(start))
                || (self.get(end).has(Seen::Home) && !is_common(end))
        };
        let is_phrase =
            pieces().all(is_common) && pieces().all(|it| !it.contains(char::is_numeric));
        gaps.into_iter().any(is_named_after)
            || stems(name).any(|stem| self.get(stem).has(Seen::Workload) || is_platform(stem))
            || is_phrase
    }

    fn get(&self, word: &str) -> Sightings {
        self.seen.get(&self.hash(word)).copied().unwrap_or_default()
    }

    /// The same for any letter case, and for `_` as for `-`.
    fn hash(&self, word: &str) -> u64 {
        let differs = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
        let word = &word.as_bytes()[..word.len().min(words::MAX_BYTES)];
        // With no early exit, the compiler checks many bytes at once.
        if !word.iter().fold(false, |any, byte| any | differs(byte)) {
            return self.seen.hasher().hash_one(word);
        }
        let mut folded = [0; words::MAX_BYTES];
        for (to, from) in folded.iter_mut().zip(word) {
            *to = if *from == b'_' { b'-' } else { from.to_ascii_lowercase() };
        }
        self.seen.hasher().hash_one(&folded[..word.len()])
    }
}

/// Whether an ordinary word between these two is meant as a name: it is quoted, part of a path, or called one.
fn stands_as_name(before: &str, after: &str) -> bool {
    const NEAR: usize = 80;
    const KINDS: &[&str] = &["namespace", "ns", "-n", "deployment", "statefulset", "pod"];
    // Looking no further keeps the search linear.
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(NEAR))..];
    let after = &after[..after.floor_char_boundary(NEAR)];
    let is_kind = |word: Option<&str>, kinds: &[&str]| {
        let word = word.unwrap_or_default().trim_matches([':', ',', '.', '(', ')']);
        kinds.iter().any(|kind| word.eq_ignore_ascii_case(kind))
    };
    let is_quoted =
        ['`', '"', '\''].iter().any(|&it| before.ends_with(it) && after.starts_with(it));
    let is_last = after.chars().next().is_none_or(|c| ".,;:)".contains(c));
    is_quoted
        || after.starts_with(".svc")
        || after.strip_prefix('/').is_some_and(|path| words(path).next().is_some_and(|it| is_compound(&path[it])))
        || is_kind(after.split_whitespace().next(), &KINDS[..1])
        // `pod logs` and `deployment config` are phrases.
        || is_kind(before.split_whitespace().next_back(), if is_last { KINDS } else { &KINDS[..3] })
}
