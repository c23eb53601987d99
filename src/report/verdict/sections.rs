//! Cuts an answer into sections, by Markdown headings and labelled lines or by the keys of a JSON object.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};

use super::labels::{self, Distance, Part};

/// A stretch of the answer. One with no part belongs to the rest.
#[derive(Default)]
pub(super) struct Section {
    pub part: Option<Part>,
    /// As the model wrote it.
    pub label: String,
    pub text: String,
}

impl Section {
    fn loose(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Each of the `wanted` parts is found at most once: its other labels stay text.
pub(super) fn split(answer: &str, wanted: &[Part]) -> Vec<Section> {
    let sections = from_markdown(&with_labelled_lines(unwrapped(answer)), wanted);
    if sections.iter().any(|section| section.part.is_some()) {
        return sections;
    }
    from_json(answer, wanted).unwrap_or_else(|| vec![Section::loose(answer)])
}

/// Some models fence their whole answer.
fn unwrapped(answer: &str) -> &str {
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    match fenced.and_then(|fenced| fenced.split_once('\n')) {
        Some(("markdown" | "md", inner)) => inner,
        Some(("" | "text", inner)) if !inner.contains("```") => inner,
        _ => answer,
    }
}

/// Puts the parts on lines of their own where the answer has them in a table, in tags or all on one line.
fn with_labelled_lines(answer: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?m)^(\|.*\|) *\n\|[ :|-]+\| *((?:\n\|.*\| *)+)$",
            r"(?im)^ *<((?:root_)?cause|confidence|evidence|fix|not_checked)>|</(?:(?:root_)?cause|confidence|evidence|fix|not_checked)> *$|^</?answer>|</answer> *$",
            r"([\pL.)`]\.?)[ |·]+(\*\*(?:Confidence|Evidence|Fix|Not checked)(?::\*\*|\*\*:))",
        ]
        .map(|pattern| Regex::new(pattern).expect("a tested pattern"))
    });
    let [table, tag, run_on] = &*PATTERNS;
    let answer = table.replace_all(answer, |table: &regex::Captures| {
        from_table(&table[1], table[2].trim_start()).unwrap_or_else(|| table[0].to_owned())
    });
    let answer = tag.replace_all(&answer, |tag: &regex::Captures| {
        tag.get(1).map(|name| format!("**{}:** ", name.as_str())).unwrap_or_default()
    });
    let lines = answer.split_inclusive('\n').map(|line| match labelled(line) {
        Some((Part::Cause, ..)) => run_on.replace_all(line, "$1\n$2"),
        _ => line.into(),
    });
    lines.collect()
}

/// A table of labels and their texts, in two columns or in two rows.
fn from_table(header: &str, rows: &str) -> Option<String> {
    fn cells(row: &str) -> impl Iterator<Item = &str> {
        row.trim().trim_matches('|').split('|').map(str::trim)
    }
    let is_cause = |label: &str| labels::part(label) == Some(Part::Cause);
    let pairs: Vec<_> = if !rows.contains('\n')
        && cells(header).any(is_cause)
        && cells(header).count() == cells(rows).count()
    {
        cells(header).zip(cells(rows)).collect()
    } else if cells(header).count() == 2 {
        rows.lines()
            .map(|row| row.trim().trim_matches('|').split_once('|'))
            .collect::<Option<_>>()?
    } else {
        return None;
    };
    let lines = pairs.iter().map(|(label, text)| {
        format!("**{}:** {}\n", label.trim_matches([' ', '*', ':']), text.trim())
    });
    pairs.iter().any(|(label, _)| is_cause(label)).then(|| lines.collect())
}

/// The first cut finds the line with each part's best label, and the second opens only those.
fn from_markdown(answer: &str, wanted: &[Part]) -> Vec<Section> {
    let mut best = HashMap::new();
    cut(answer, |number, part, distance| {
        let Some(distance) = distance.filter(|_| wanted.contains(&part)) else { return false };
        let is_better = best.get(&part).is_none_or(|(least, _)| distance < *least);
        if is_better {
            best.insert(part, (distance, number));
        }
        is_better
    });
    cut(answer, |number, part, _| best.get(&part).is_some_and(|(_, line)| *line == number))
}

/// `opens` gets each labelled line's number, its part and, unless it is nested, its [`labels::distance`].
fn cut(answer: &str, mut opens: impl FnMut(usize, Part, Option<Distance>) -> bool) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut current = Section::default();
    // Of the heading that opened the current section, if one did.
    let mut depth = None;
    let mut fence = None;
    for (number, line) in answer.lines().enumerate() {
        let trimmed = line.trim_start();
        let in_code = in_code(&mut fence, trimmed);
        let heading = heading_depth(trimmed).filter(|_| !in_code);
        // Under a heading, `- Cause: timeout` is a point of that section.
        let is_nested = trimmed.len() + 3 < line.len()
            || trimmed.starts_with('>')
            || (depth.is_some() && current.part.is_some() && is_list_item(trimmed));
        let opened = labelled(trimmed).filter(|(part, label, _)| {
            let is_bold = trimmed.split(label).next().is_some_and(|it| it.contains(['*', '_']));
            let distance = labels::distance(label, heading.is_some() || is_bold);
            !in_code && opens(number, *part, (!is_nested).then_some(distance))
        });
        if let Some((part, label, text)) = opened {
            let next = Section { part: Some(part), label: label.into(), text: text + "\n" };
            sections.push(std::mem::replace(&mut current, next));
            depth = heading;
            continue;
        }
        let holds_subheadings = matches!(current.part, Some(Part::Evidence | Part::Fix));
        let outer = depth.unwrap_or(if holds_subheadings { 2 } else { usize::MAX });
        if heading.is_some_and(|heading| heading <= outer) {
            sections.push(std::mem::take(&mut current));
            depth = None;
        }
        current.text.extend([line, "\n"]);
    }
    sections.push(current);
    sections
}

/// The first word after every `passed`: of labels outside code, and of JSON keys anywhere.
pub(super) fn stated_results(answer: &str) -> Vec<String> {
    let first_word = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric()).find(|it| !it.is_empty()).map(String::from)
    };
    let mut words: Vec<_> = answer.split(r#""passed":"#).skip(1).filter_map(first_word).collect();
    let (mut fence, mut is_awaited) = (None, false);
    for line in unwrapped(answer).lines().map(str::trim_start) {
        if in_code(&mut fence, line) {
            continue;
        }
        let text = labelled(line).filter(|(part, ..)| *part == Part::Passed).map(|(.., text)| text);
        if is_awaited || text.is_some() {
            let word = first_word(text.as_deref().unwrap_or(line));
            is_awaited = word.is_none();
            words.extend(word);
        }
    }
    words
}

/// Whether the line is part of a fenced block. `fence` holds the one that is open.
pub(super) fn in_code<'a>(fence: &mut Option<&'a str>, line: &'a str) -> bool {
    let after = line.trim_start_matches(['`', '~']);
    let marks = &line[..line.len() - after.len()];
    match *fence {
        Some(open) if marks.starts_with(open) && after.trim().is_empty() => *fence = None,
        Some(_) => {}
        None if marks.len() >= 3 && !after.contains('`') => *fence = Some(marks),
        None => return false,
    }
    true
}

fn heading_depth(line: &str) -> Option<usize> {
    let title = line.trim_start_matches('#');
    Some(line.len() - title.len()).filter(|depth| *depth > 0 && title.starts_with(' '))
}

/// The text after a list's bullet or number.
pub(super) fn list_item(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks = if after_number.len() < line.len() {
        &[". ", ") "][..]
    } else {
        &["- ", "* ", "+ ", "• "]
    };
    marks.iter().find_map(|mark| after_number.strip_prefix(mark))
}

fn is_list_item(line: &str) -> bool {
    list_item(line).is_some()
}

/// Reads `## Fix`, `**Fix**`, `Fix: text`, `**Fix:** text` and the like as a part, its label and its first text.
pub(super) fn labelled(line: &str) -> Option<(Part, &str, String)> {
    let by_dash = || [" — ", " – ", "** - "].iter().find_map(|dash| line.split_once(dash));
    let whole = Some((line, "")).filter(|_| !is_list_item(line) || line.contains("**"));
    let read = |(label, text)| as_part(label, text);
    match line.split_once([':', '：']) {
        Some(pair) => read(pair).or_else(|| by_dash().and_then(read)),
        None => whole.and_then(read).or_else(|| by_dash().and_then(read)),
    }
}

fn as_part<'a>(label: &'a str, text: &str) -> Option<(Part, &'a str, String)> {
    // A key of a JSON object, a row of a table, or a count such as `12 passed`.
    let is_count = label.starts_with(|c: char| c.is_ascii_digit()) && !is_list_item(label);
    // As in `# Root cause analysis: cart`.
    let is_title = label.starts_with("# ") && label.ends_with("nalysis") && !text.is_empty();
    if label.contains(['"', '|', '{']) || is_count || is_title {
        return None;
    }
    // As in `Cause (high confidence)`.
    let (label, aside) = match label.split_once('(').filter(|_| labels::part(label).is_none()) {
        Some((label, aside)) if !text.trim().is_empty() => (label, Some(aside)),
        _ => (label, None),
    };
    let part = labels::part(label).filter(|part| aside.is_none() || *part == Part::Cause)?;
    // Emphasis that the label opened closes after the colon, or at the end of the line.
    let open = ["**", "__"].into_iter().find(|mark| label.matches(mark).count() == 1);
    let text = match open {
        Some(mark) => text.replacen(mark, "", 1),
        None => text.into(),
    };
    let text = match aside {
        Some(aside) => format!("{text} ({}", aside.replace("**", "")),
        None => text,
    };
    Some((part, label.trim_matches(|c: char| !c.is_alphabetic()), text.trim().into()))
}

/// How many opening braces are tried, which keeps the search linear.
const JSON_TRIES: usize = 8;

fn from_json(answer: &str, wanted: &[Part]) -> Option<Vec<Section>> {
    let part_of = |key: &str| labels::part(key).filter(|part| wanted.contains(part));
    answer.match_indices('{').take(JSON_TRIES).find_map(|(start, _)| {
        let (before, json) = answer.split_at(start);
        let mut objects = serde_json::Deserializer::from_str(json).into_iter::<Map<_, _>>();
        let object = objects.next()?.ok()?;
        let after = json.get(objects.byte_offset()..)?;
        let is_verdict = |key: &String| matches!(part_of(key), Some(Part::Cause | Part::Passed));
        if !object.keys().any(is_verdict) {
            return None;
        }
        let (before, after) = without_fence(before, after);
        let mut sections = vec![Section::loose(before)];
        let mut seen = Vec::new();
        for (label, value) in object {
            let part = part_of(&label).filter(|part| !seen.contains(part));
            seen.extend(part);
            sections.push(Section { part, label, text: markdown(&value) });
        }
        sections.push(Section::loose(after.trim_start()));
        Some(sections)
    })
}

fn without_fence<'a>(before: &'a str, after: &'a str) -> (&'a str, &'a str) {
    let opening = before.rsplit_once("```").filter(|(_, language)| {
        language.trim().is_empty() || language.trim().eq_ignore_ascii_case("json")
    });
    match (opening, after.trim_start().strip_prefix("```")) {
        (Some((before, _)), Some(after)) => (before, after),
        _ => (before, after),
    }
}

fn markdown(value: &Value) -> String {
    let item = |text: String| format!("- {}\n", text.trim_end().replace('\n', "\n  "));
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(|value| item(markdown(value))).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| item(format!("{key}: {}", markdown(value)))).collect()
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
