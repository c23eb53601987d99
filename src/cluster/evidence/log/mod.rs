//! From a container's log to the few entries that matter. Pure, but for reading the stream.

mod condense;
mod entries;
mod level;
mod tail;

pub use condense::{MAX_LINE_BYTES, condense, shape};
use regex::{Regex, RegexBuilder};
pub use tail::Tail;

/// A built-in regular expression. `(?-u:…)` keeps its classes and word boundaries small and quick.
pub fn pattern(source: &str) -> Regex {
    let ascii =
        source.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[0-9A-Za-z_]").replace(r"\d", "[0-9]");
    RegexBuilder::new(&ascii).build().expect("a built-in pattern is valid")
}
