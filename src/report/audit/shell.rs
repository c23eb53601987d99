//! Cuts a command line into the commands that it runs.

/// Commands joined by pipes, each as its words.
pub(super) type Pipeline = Vec<Vec<String>>;

/// How deep command lines within command lines are followed.
const MAX_DEPTH: usize = 4;
/// Stands for what `$(…)` printed, and for a command that is nested too deep.
const SUBSTITUTED: &str = "$_";

/// Includes what `$(…)`, backticks and `sh -c` run.
pub(super) fn pipelines(line: &str) -> Vec<Pipeline> {
    let mut found = Vec::new();
    collect(&line.replace("\\\n", " "), MAX_DEPTH, &mut found);
    found
}

fn collect(line: &str, depth: usize, found: &mut Vec<Pipeline>) {
    let Some(depth) = depth.checked_sub(1) else {
        return found.push(vec![vec![SUBSTITUTED.into()]]);
    };
    let mut pipeline = Pipeline::new();
    for Command { text, inner, is_piped } in commands(line) {
        inner.iter().for_each(|line| collect(line, depth, found));
        let words = shlex::split(&text)
            .unwrap_or_else(|| text.split_whitespace().map(Into::into).collect());
        // What follows `--` runs in a pod.
        let local = words.split(|word| word == "--").next().unwrap_or_default();
        let script =
            local.windows(3).find(|it| matches!(program(&it[0]), "sh" | "bash") && it[1] == "-c");
        match script {
            Some([.., script]) => collect(script, depth, found),
            _ => pipeline.extend((!words.is_empty()).then_some(words)),
        }
        if !is_piped && !pipeline.is_empty() {
            found.push(std::mem::take(&mut pipeline));
        }
    }
}

#[derive(Default)]
struct Command<'a> {
    text: String,
    /// The command lines whose output is part of its text.
    inner: Vec<&'a str>,
    is_piped: bool,
}

/// The text between unquoted operators.
fn commands(line: &str) -> Vec<Command<'_>> {
    let (mut commands, mut command) = (Vec::new(), Command::default());
    let (mut rest, mut quote) = (line, None);
    while let Some(c) = rest.chars().next() {
        let before = line[..line.len() - rest.len()].chars().next_back();
        rest = &rest[c.len_utf8()..];
        let after = rest.chars().next();
        match (quote, c) {
            (None | Some('"'), '\\') => {
                command.text.extend([c].into_iter().chain(after));
                rest = &rest[after.map_or(0, char::len_utf8)..];
            }
            (None | Some('"'), '`') | (None | Some('"'), '$') | (None, '<')
                if c == '`' || after == Some('(') =>
            {
                let (inner, more) = if c == '`' {
                    rest.split_once('`').unwrap_or((rest, ""))
                } else {
                    bracketed(rest)
                };
                command.inner.push(inner);
                command.text.push_str(SUBSTITUTED);
                rest = more;
            }
            (None, '#') if before.is_none_or(char::is_whitespace) => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            }
            // As in `2>&1`.
            (None, '&') if before == Some('>') || after == Some('>') => command.text.push(c),
            (None, '|' | ';' | '&' | '\n' | '(' | ')') => {
                command.is_piped = c == '|' && before != Some('|') && after != Some('|');
                commands.push(std::mem::take(&mut command));
            }
            _ => {
                quote = next_quote(quote, c);
                command.text.push(c);
            }
        }
    }
    commands.push(command);
    commands
}

fn next_quote(open: Option<char>, c: char) -> Option<char> {
    match open {
        None => Some(c).filter(|c| matches!(c, '"' | '\'')),
        Some(open) => Some(open).filter(|open| *open != c),
    }
}

/// What is within the bracket that opens `text`, and what follows it.
fn bracketed(text: &str) -> (&str, &str) {
    let (mut depth, mut quote) = (0, None);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            (None, '(') => depth += 1,
            (None, ')') if depth == 1 => return (&text[1..at], &text[at + 1..]),
            (None, ')') => depth -= 1,
            _ => quote = next_quote(quote, c),
        }
    }
    (&text[1..], "")
}

/// `kubectl`, for `/usr/bin/kubectl` too.
pub(super) fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}
