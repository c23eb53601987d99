//! Makes the one line that heads a message: from the answer's cause, or else from its first sentence.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    labels::Part,
    sections::{in_code, labelled, list_item},
};
use crate::text::one_line;

/// The cause in the text under its label, and the rest of that text.
pub(super) fn under_label(text: &str) -> Option<(String, String)> {
    let lines: Vec<_> = text.lines().collect();
    let start = prose(text).map(|(number, _)| number).next()?;
    let mut cause = plain(lines[start]);
    let mut end = start + 1;
    let introduces = cause.ends_with(':') || list_item(lines[start].trim_start()).is_some();
    for (number, line) in lines.iter().enumerate().skip(end) {
        let is_point = introduces && list_item(line.trim_start()).is_some();
        let is_wrapped = number == end
            && !cause.ends_with(['.', '!', '?', '。'])
            && line.trim_start().starts_with(char::is_lowercase);
        if is_point || is_wrapped {
            let gap = if is_point && !cause.ends_with([':', '.', ';', ',']) { "; " } else { " " };
            cause.extend([gap, &plain(line)]);
            end = number + 1;
        } else if !line.trim().is_empty() {
            break;
        }
    }
    // What it introduces is code, which stays in the rest too.
    if cause.ends_with(':') {
        let code = lines[end..]
            .iter()
            .find(|line| has_words(line) && !line.trim_start().starts_with("```"));
        cause.extend(code.map(|line| format!(" {}", one_line(line))));
    }
    Some((cause, [&lines[..start], &lines[end..]].concat().join("\n")))
}

/// For an answer with no cause under a label. Only one without a letter or a digit has none.
pub(super) fn stand_in(answer: &str) -> Option<String> {
    static STATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\b(?:the|root|likely) cause(?: of [^.:]{1,60})? (?:is|was|appears to be) \w")
    });
    /// How models talk to themselves or to the user before they answer.
    static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^(?:(?:ok|okay|alright|hmm|wait|perfect|great|excellent|good|sure|done|got it|found it)[,.!]|",
            r"(?:now,? )?(?:let me|let['’]s|i (?:now |have now )?(?:have (?:enough|all|the|a|everything|what|sufficient)|need|will|should))\b|",
            r"i['’]ll |the user |i(?: have|['’]ve)? (?:investigated|looked into|completed|finished|gathered)\b|",
            r"(?:based on [^,]*, )?here(?: is| are|['’]s) |(?:the |my )?(?:investigation|analysis) (?:is )?complete)",
        ))
    });
    static IN_CUT_JSON: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)^[^{]{0,8}\{\s*"(?:root_?)?cause": *"((?:[^"\\]|\\.)+)"#));

    let lines = || prose(answer).map(|(_, line)| line);
    let all = || lines().flat_map(|line| sentences(&plain(line)));
    let nested = |line: &str| {
        let (part, _, text) = labelled(line.trim_start_matches([' ', '>']))?;
        Some(plain(&text)).filter(|text| part == Part::Cause && has_words(text))
    };
    (IN_CUT_JSON.captures(answer).map(|found| one_line(&found[1])))
        .or_else(|| lines().find_map(nested))
        .or_else(|| all().find(|it| STATED.is_match(it)))
        .or_else(|| all().find(|it| !PREAMBLE.is_match(it) && !it.ends_with(':')))
        .or_else(|| {
            let lines = || answer.lines().map(plain).filter(|line| has_words(line));
            lines().find(|line| !PREAMBLE.is_match(line)).or_else(|| lines().next())
        })
}

/// The numbered lines that are no heading, table or code.
fn prose(text: &str) -> impl Iterator<Item = (usize, &str)> {
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^\*\*(?:\w+ )?(?:problem|issue|finding|summary|analysis|detail|overview|result|report)s?:?\*\*:?$",
        )
    });
    let mut fence = None;
    text.lines().enumerate().filter(move |(_, line)| {
        let line = line.trim();
        let is_title = TITLE.is_match(line);
        !in_code(&mut fence, line) && !line.starts_with(['#', '|']) && !is_title && has_words(line)
    })
}

fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

fn sentences(line: &str) -> Vec<String> {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?] |[。！？]"));
    let mut sentences = Vec::new();
    let mut start = 0;
    for end in END.find_iter(line).map(|found| found.end()) {
        if !["e.g. ", "i.e. ", " vs. ", "approx. "].iter().any(|it| line[..end].ends_with(it)) {
            sentences.push(line[std::mem::replace(&mut start, end)..end].trim().to_owned());
        }
    }
    sentences.push(line[start..].trim().to_owned());
    sentences.retain(|sentence| has_words(sentence));
    sentences
}

/// Without Markdown. What stands in backticks stays as it is.
pub(super) fn plain(line: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let link = r"\[(?<a>[^\[\]]+)\]\([a-z]+:[^()\s]*\)";
        let emphasis = r"\B\*(?<b>\w(?:[^*`]*\w)?)\*\B|\\(?<c>[_*])";
        pattern(&format!(r"`+(?<d>[^`]*)`*|\*\*+|{link}|{emphasis}"))
    });
    let line = line.trim_start_matches([' ', '#', '>']);
    let line = list_item(line).unwrap_or(line);
    one_line(&MARKUP.replace_all(line, "$a$b$c$d").replace('`', ""))
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a tested pattern")
}
