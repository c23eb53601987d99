//! The programs that only pick from or reshape what they are given.

use super::shell::program;

/// They print what they are given, less some lines.
const ROW_FILTERS: &[&str] = &["grep", "egrep", "head", "tail", "sort", "cat", "column"];
const OTHER_FILTERS: &[&str] =
    &["jq", "yq", "awk", "sed", "cut", "tr", "uniq", "wc", "base64", "tac", "nl", "paste"];
/// Their first operand is a pattern or a program, and not a file.
const WITH_PATTERN: &[&str] = &["grep", "egrep", "jq", "yq", "awk", "sed", "tr"];
/// How much of a pipeline is searched for a jq filter.
const MAX_FILTERS: usize = 8;

/// The files that it reads beside its input. None if the program is no filter, or may run another.
pub(super) fn files<'a>(name: &str, arguments: &[&'a str]) -> Option<Vec<&'a str>> {
    let runs_more = |word: &&str| word.contains("system(") || word.contains("getline");
    let is_filter = ROW_FILTERS.contains(&name) || OTHER_FILTERS.contains(&name);
    if !is_filter || (name == "awk" && arguments.iter().any(runs_more)) {
        return None;
    }
    let is_pattern = |at: usize| at > 0 && arguments[at - 1] == "-e";
    let is_option = |word: &str| word.starts_with('-') || word.parse::<u32>().is_ok();
    let operands =
        arguments.iter().enumerate().filter(|&(at, word)| is_pattern(at) || !is_option(word));
    let is_path = |word: &str| word.len() > 1 && word.contains('/') && !word.contains(['>', '{']);
    let files = operands.skip(usize::from(WITH_PATTERN.contains(&name)));
    Some(
        files
            .filter(|&(at, word)| is_path(word) && !is_pattern(at))
            .map(|(_, word)| *word)
            .collect(),
    )
}

/// What a command's output goes through.
pub(super) struct Filters {
    /// The programs of jq and yq among them.
    pub expression: String,
    pub keep_rows: bool,
    pub are_none: bool,
}

impl Filters {
    pub fn of(commands: &[Vec<&str>]) -> Self {
        let is = |words: &[&str], names: &[&str]| {
            words.first().is_some_and(|it| names.contains(&program(it)))
        };
        let programs = commands.iter().take(MAX_FILTERS).filter(|words| is(words, &["jq", "yq"]));
        let programs =
            programs.filter_map(|words| words[1..].iter().find(|word| !word.starts_with('-')));
        Self {
            expression: programs.copied().collect::<Vec<_>>().join(" | "),
            keep_rows: commands.iter().take(MAX_FILTERS + 1).all(|words| is(words, ROW_FILTERS))
                && commands.len() <= MAX_FILTERS,
            are_none: commands.is_empty(),
        }
    }
}
