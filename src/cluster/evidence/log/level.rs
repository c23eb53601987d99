//! How grave a log line is: by the level that it states, else by its words.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::report::Level;

/// A level stands near the start, after a time, a thread or a logger's name.
const HEAD_BYTES: usize = 120;

static STATED: LazyLock<Regex> = LazyLock::new(|| {
    let levels = "trace|debug|info|notice|warn|warning|err|error|severe|crit|critical|alert|emerg|fatal|panic";
    let capitals = levels.to_uppercase();
    pattern(&format!(
        r#"^[IWEF]\d{{4}} |\b(?:{capitals}|LOG|INF|DBG|WRN|FTL)\b|(?i:\b(?:level|lvl|severity)="?(?:{levels})\b|\[(?:{levels})\]|^(?:{levels}|fail)\b)"#
    ))
});
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\bpanicked at|^exception in thread|\bunhandled ?(?:exception|rejection|promise)|\buncaught\b|segmentation fault|\bsig(?:segv|abrt|ill)\b|out ?of ?memory|^killed\b|^exec [^ ]+: |core dumped",
    )
});
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:Error|Exception)\b|^Traceback|\bE(?:CONN[A-Z]+|TIMEDOUT|NOTFOUND|AI_AGAIN|ACCES|NOENT|NOSPC|MFILE|ADDRINUSE)\b|",
        r#"HTTP/[0-9.]+"? 5\d\d\b|\b(?:status|code|status_code)"?[=: ]+5\d\d\b|\b(?:GET|POST|PUT|PATCH|DELETE) [^ ]+ (?:-> )?5\d\d\b|"#,
        r"(?i:\b(?:error|exception|fatal|fail(?:s|ed|ure)?|refused|denied|forbidden|unauthori[sz]ed|timed out|i/o timeout|deadline exceeded|",
        r"unreachable|unavailable|no response|cannot|can't|could not|couldn't|unable to|no such|not found|no space left|too many|invalid|",
        r"unknown (?:flag|option|command)|unrecognized|not (?:set|defined|permitted)|is required|read-only file|expired|exhausted|deadlock|corrupt\w*)\b)",
    ))
});
static CONCERN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:slow|retry(?:ing)?|waiting (?:for|on)|timeout\b[^=:]|missing|throttl\w+|sigterm|blocked|exceed\w+)\b",
    )
});
/// Such as `error=null` and `0 failed`.
static ALL_CLEAR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)\b(?:error|fail(?:ed|ure))"?[=:] ?(?:0\b|null|<?nil|none|false|"")|\b(?:0|no|without) (?:error|fail(?:ed|ure))\b"#,
    )
});

/// The level that a line states for itself.
pub fn stated(line: &str) -> Option<Level> {
    let found = STATED.find(&line[..line.floor_char_boundary(HEAD_BYTES)])?.as_str();
    let word = found.rsplit(['=', '"', '[']).next().unwrap_or(found).to_ascii_lowercase();
    Some(match word.as_bytes() {
        [b'w', ..] => Level::Warning,
        [b'f', b'a', b'i', ..] | [b's', ..] => Level::Error,
        [b'f' | b'p' | b'c' | b'a', ..] | [b'e', b'm', ..] => Level::Fatal,
        [b'e', ..] => Level::Error,
        _ => Level::Routine,
    })
}

pub fn of(line: &str) -> Level {
    let tells_of_failure =
        || FAILURE.is_match(line) && FAILURE.is_match(&ALL_CLEAR.replace_all(line, ""));
    match stated(line) {
        Some(Level::Error) | None if CRASH.is_match(line) => Level::Fatal,
        None if tells_of_failure() => Level::Error,
        Some(Level::Routine) | None if tells_of_failure() || CONCERN.is_match(line) => {
            Level::Warning
        }
        level => level.unwrap_or_default(),
    }
}
