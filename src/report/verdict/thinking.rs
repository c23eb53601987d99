//! Takes out the drafts that reasoning models leave in their answers.

use std::sync::LazyLock;

use regex::Regex;

/// What is left may be nothing: no answer follows a block that was cut off.
pub(super) fn without_thinking(answer: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let name = "(?:seed:)?(?:think|thinking|thoughts?|reasoning|scratchpad|reflection)";
        // The last of each are gpt-oss's channels, with and without their special tokens.
        let opening = format!(r"[<\[◁]{name}[>\]▷]|<\|channel\|>analysis<\|message\|>");
        let closing =
            format!(r"[<\[◁]/{name}[>\]▷]|<\|channel\|>final<\|message\|>|assistantfinal");
        Regex::new(&format!("(?i)(?<opening>{opening})|{closing}")).expect("a tested pattern")
    });
    let mut said = String::new();
    let (mut done, mut is_thinking) = (0, false);
    for tag in TAG.captures_iter(answer) {
        let span = tag.get_match().range();
        let before = &answer[done..span.start];
        if tag.name("opening").is_some() {
            // Within a line, it is a quote.
            let indented = before.trim_end_matches(' ');
            if !is_thinking && (indented.is_empty() || indented.ends_with('\n')) {
                said.push_str(before);
                (done, is_thinking) = (span.end, true);
            }
        } else if std::mem::take(&mut is_thinking) {
            done = span.end;
        } else if !answer[span.end..].trim_start().is_empty() && !before.ends_with(['`', '"']) {
            // Some chat templates put the opening tag in the prompt.
            said.clear();
            done = span.end;
        }
    }
    if !is_thinking {
        said.push_str(&answer[done..]);
    }
    said
}
