//! Reads a model's answer into a verdict, whatever its form, and loses none of it but the model's thinking.

mod cause;
mod labels;
mod sections;
#[cfg(test)]
mod tests;
mod thinking;

use std::sync::LazyLock;

use labels::Part;
use regex::Regex;
use sections::Section;

use super::{CheckResult, Verdict};
use crate::text::clip_words;

const CAUSE_BYTES: usize = 400;

const REPORT: &[Part] =
    &[Part::Cause, Part::Confidence, Part::Evidence, Part::Fix, Part::NotChecked];

impl Verdict {
    /// `answer` should be redacted already. Any answer that has words gets a cause.
    pub fn read(answer: &str) -> Self {
        let mut verdict = read(answer, REPORT).1;
        if verdict.cause.is_empty() {
            verdict.cause = verdict.headline();
            let (first, more) = verdict.rest.split_once('\n').unwrap_or((&verdict.rest, ""));
            if cause::plain(first) == verdict.cause && !first.starts_with(['|', '`', '~']) {
                verdict.rest = trimmed(more).into();
            }
        }
        verdict
    }

    /// The cause or, where a check or a stored report has none, the first sentence.
    pub fn headline(&self) -> String {
        if !self.cause.is_empty() {
            return self.cause.clone();
        }
        let parts = [&self.rest, &self.evidence, &self.fix, &self.not_checked];
        let first = parts.into_iter().find_map(|part| cause::stand_in(part));
        clip_words(&first.unwrap_or_default(), CAUSE_BYTES).into()
    }

    /// Whatever one line cannot hold stays in the rest.
    fn set_cause(&mut self, text: &str) {
        let (cause, more) = cause::under_label(text).unwrap_or((String::new(), text.into()));
        self.cause = clip_words(&cause, CAUSE_BYTES).into();
        append(&mut self.rest, if cause.len() > CAUSE_BYTES { text } else { &more });
    }
}

/// A scheduled check's answer, with its rationale as the cause. One that cannot be read is unknown, never failed.
pub fn read_check(answer: &str) -> (CheckResult, Verdict) {
    read(answer, &[REPORT, &[Part::Passed, Part::Rationale]].concat())
}

fn read(answer: &str, wanted: &[Part]) -> (CheckResult, Verdict) {
    let mut result = CheckResult::Unknown;
    let mut verdict = Verdict::default();
    let said = thinking::without_thinking(&without_embeds(answer));
    let said = trimmed(&said);
    for Section { part, label, text } in sections::split(said, wanted) {
        let text = trimmed(&text);
        let mut is_left = false;
        match part {
            Some(Part::Cause | Part::Rationale) if verdict.cause.is_empty() => {
                verdict.set_cause(text);
            }
            Some(Part::Evidence) => append(&mut verdict.evidence, text),
            Some(Part::Fix) => append(&mut verdict.fix, text),
            Some(Part::NotChecked) => append(&mut verdict.not_checked, text),
            Some(Part::Confidence) => {
                let reading = labels::confidence(text);
                verdict.confidence = reading.map(|(confidence, _)| confidence);
                is_left = reading.is_none_or(|(_, says_more)| says_more);
                // Prose that follows the bare value is not about it.
                if let Some((first, more)) = text.split_once("\n\n")
                    && matches!(labels::confidence(first), Some((_, false)))
                {
                    append(&mut verdict.rest, more);
                    is_left = false;
                }
            }
            Some(Part::Passed) => {
                let reading = labels::result(text);
                result = reading.map_or(CheckResult::Unknown, |(result, _)| result);
                is_left = reading.is_none_or(|(_, says_more)| says_more);
            }
            _ => is_left = true,
        }
        if is_left && label.is_empty() {
            append(&mut verdict.rest, text);
        } else if is_left {
            let gap = if text.contains('\n') || text.starts_with("- ") { "\n\n" } else { " " };
            append(&mut verdict.rest, &format!("**{label}:**{gap}{text}"));
        }
    }
    // An answer of labels alone, as when it was cut off after the first.
    if verdict == Verdict::default() {
        append(&mut verdict.rest, said);
    }
    let disagrees = |word: &String| labels::result(word).is_some_and(|(other, _)| other != result);
    if result == CheckResult::Passed && sections::stated_results(said).iter().any(disagrees) {
        result = CheckResult::Unknown;
    }
    (result, verdict)
}

/// Graph markers and links to tool images mean something only in Holmes's own web page.
fn without_embeds(answer: &str) -> String {
    static EMBED: LazyLock<Regex> = LazyLock::new(|| {
        let marker = r#"<<[ \t\n]*\{(?:<?[^<])*?"type"(?:<?[^<])*?\}[ \t\n]*>>"#;
        let image = r"!?\[(?<caption>[^\[\]\n]*)\]\(tool-image://[^()\n]*\)|<?tool-image://[0-9A-Za-z_-]*>?";
        Regex::new(&format!("{marker}|{image}")).expect("a tested pattern")
    });
    EMBED.replace_all(&answer.replace("\r\n", "\n"), "$caption").into()
}

/// Without blank lines around it. The first line keeps its indentation.
fn trimmed(text: &str) -> &str {
    let blank = &text[..text.len() - text.trim_start().len()];
    text[blank.rfind('\n').map_or(0, |end| end + 1)..].trim_end()
}

fn append(part: &mut String, text: &str) {
    let text = trimmed(text);
    if !part.is_empty() && !text.is_empty() {
        part.push_str("\n\n");
    }
    part.push_str(text);
}
