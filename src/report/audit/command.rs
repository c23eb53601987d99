//! What a command line reads. A program that is not listed here cannot be read.

use std::collections::HashMap;

use super::{
    filters::{self, Filters},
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
/// They only say whether a host answers.
const PROBES: &[&str] = &["dig", "nslookup", "host", "getent", "ping"];
/// The command that they run follows them, after any flags and numbers.
const PREFIXES: &[&str] =
    &["do", "then", "else", "if", "elif", "while", "!", "{", "time", "timeout", "xargs"];
const MAX_BYTES: usize = 64 << 10;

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
                read_other(name, arguments, place > 0, saved)
            };
            request.answers_with_1 = name.ends_with("grep")
                || arguments.iter().any(|word| matches!(*word, "diff" | "can-i"));
            if let Some((_, last)) = request.reads.last_mut() {
                last.merge(read);
            }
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

fn read_other(name: &str, arguments: &[&str], is_piped: bool, saved: &SavedFiles) -> Read {
    if INERT.contains(&name) {
        return Read::default();
    }
    if PROBES.contains(&name) {
        return Reach::Document.into();
    }
    match filters::files(name, arguments) {
        // With no pipe before it, a filter reads a file even if none was found among its words.
        Some(files) if is_piped || !files.is_empty() => {
            let mut read = Read::default();
            files.into_iter().for_each(|path| read.merge(saved.read(path)));
            read
        }
        _ => Read::unreadable(),
    }
}
