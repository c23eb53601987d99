//! What a command line reads. A program that is not listed here cannot be read.

use std::collections::HashMap;

use super::{
    kubectl,
    request::{Reach, Read, Request},
    saved::SavedFiles,
    shell::{self, program},
};

/// They print nothing of any tenant.
#[rustfmt::skip]
const INERT: &[&str] = &[
    "echo", "printf", "which", "type", "date", "sleep", "true", "false", "id", "whoami", "hostname", "uname", "pwd", "df",
    "for", "done", "fi", "}", "set", "export", "read", "test", "[", "[[", "exit", "break", "continue",
];
/// They print what they are given, less some lines.
const ROW_FILTERS: &[&str] = &["grep", "egrep", "head", "tail", "sort", "cat", "column"];
const OTHER_FILTERS: &[&str] =
    &["jq", "yq", "awk", "sed", "cut", "tr", "uniq", "wc", "base64", "tac", "nl", "paste"];
/// Their first operand is a pattern or a program, and not a file.
const WITH_PATTERN: &[&str] = &["grep", "egrep", "jq", "yq", "awk", "sed", "tr"];
/// They only say whether a host answers.
const PROBES: &[&str] = &["dig", "nslookup", "host", "getent", "ping"];
/// The command that they run follows them, after any flags and numbers.
const PREFIXES: &[&str] =
    &["do", "then", "else", "if", "elif", "while", "!", "{", "time", "timeout", "xargs"];
const MAX_BYTES: usize = 64 << 10;
/// How much of a pipeline is searched for a jq filter.
const MAX_FILTERS: usize = 8;

/// `namespace` is the one that a command without the flag reads, if the call gave it.
pub(super) fn read(line: &str, namespace: Option<&str>, saved: &SavedFiles) -> Request {
    let mut request = Request { command: Some(line.into()), ..Read::default().into() };
    if line.len() > MAX_BYTES {
        return Request { command: request.command, ..Read::unreadable().into() };
    }
    let pipelines = shell::pipelines(line);
    // In a loop, the echoed lines come again and again.
    let has_loop = pipelines.iter().flatten().flatten().any(|word| word == "done");
    let mut variables = HashMap::new();
    for pipeline in &pipelines {
        let commands: Vec<_> = pipeline.iter().map(|words| proper(words, &mut variables)).collect();
        if let [words] = &commands[..]
            && let Some(marker) = echoed_line(words).filter(|_| !has_loop)
        {
            request.reads.push((marker, Read::default()));
        }
        for (place, words) in commands.iter().enumerate() {
            let Some((&name, arguments)) = words.split_first() else { continue };
            let name = program(name);
            let read = if kubectl::knows(name) {
                let filters = Filters::of(&commands[place + 1..]);
                kubectl::read(name, arguments, &filters, namespace, &mut request.systems)
            } else {
                request.systems.push(name.into());
                match read_other(name, arguments, saved) {
                    // A filter with no pipe before it reads a file, though none was found among its words.
                    read if read.reach == Reach::Nothing
                        && place == 0
                        && !INERT.contains(&name) =>
                    {
                        Read::unreadable()
                    }
                    read => read,
                }
            };
            request.answers_with_1 = name.ends_with("grep")
                || arguments.iter().any(|word| matches!(*word, "diff" | "can-i"));
            request.reads.last_mut().into_iter().for_each(|(_, last)| last.merge(read.clone()));
        }
    }
    request.is_one_program = pipelines.iter().flatten().count() == 1;
    request
}

/// The command without what only leads up to it, and with the variables that the line has set.
fn proper<'a>(words: &'a [String], variables: &mut HashMap<&'a str, &'a str>) -> Vec<&'a str> {
    let mut words = words.iter().map(String::as_str).peekable();
    let mut is_prefixed = false;
    while let Some(&word) = words.peek() {
        let is_option = word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word == "{}";
        match word.split_once('=') {
            Some((name, value)) if !is_option => _ = variables.insert(name, value),
            _ if PREFIXES.contains(&word) || word == "export" => is_prefixed = true,
            _ if is_prefixed && is_option => {}
            _ => break,
        }
        words.next();
    }
    let value =
        |word: &'a str| variables.get(word.strip_prefix('$')?.trim_matches(['{', '}'])).copied();
    words.map(|word| value(word).unwrap_or(word)).collect()
}

/// The line that a plain `echo` prints.
fn echoed_line(words: &[&str]) -> Option<String> {
    let text = words.strip_prefix(&["echo", "-e"]).or(words.strip_prefix(&["echo"]))?.join(" ");
    let text = text.trim_start_matches("\\n").trim_end_matches("\\n").trim();
    Some(text.into()).filter(|_| !text.is_empty() && !text.contains(['$', '\\', '\n']))
}

fn read_other(name: &str, arguments: &[&str], saved: &SavedFiles) -> Read {
    if INERT.contains(&name) {
        return Read::default();
    }
    if PROBES.contains(&name) {
        return Reach::Document.into();
    }
    let runs_more = name == "awk"
        && arguments
            .iter()
            .any(|it| it.contains("system") && it.contains('(') || it.contains("getline"));
    if runs_more || !(ROW_FILTERS.contains(&name) || OTHER_FILTERS.contains(&name)) {
        return Read::unreadable();
    }
    // An operand is a file if it has a slash, is no pattern and is not where output is sent.
    let operands = arguments.iter().enumerate().filter(|&(at, word)| {
        let is_pattern = at > 0 && arguments[at - 1] == "-e";
        is_pattern || !(word.starts_with('-') || word.parse::<u32>().is_ok())
    });
    let mut read = Read::default();
    for (at, word) in operands.skip(usize::from(WITH_PATTERN.contains(&name))) {
        let is_pattern = at > 0 && arguments[at - 1] == "-e";
        if word.len() > 1 && word.contains('/') && !word.contains(['>', '{']) && !is_pattern {
            read.merge(saved.read(word));
        }
    }
    read
}

/// What a command's output goes through.
pub(super) struct Filters {
    /// The programs of jq and yq among them.
    pub expression: String,
    pub keep_rows: bool,
    pub are_none: bool,
}

impl Filters {
    fn of(commands: &[Vec<&str>]) -> Self {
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
