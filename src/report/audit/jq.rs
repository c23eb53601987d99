//! What a jq or JSONPath filter selects, and what it shows.

use std::sync::LazyLock;

use regex::Regex;

/// Fields that hold what a tenant wrote or what happened to it, and not a name, a count or a state.
#[rustfmt::skip]
const CONTENT: &[&str] = &[
    "data", "stringData", "binaryData", "env", "envFrom", "args", "command", "annotations", "message", "note", "values",
];
/// Shown whole, these hold such fields.
const CONTAINERS: &[&str] =
    &["items", "metadata", "spec", "status", "template", "containers", "initContainers"];

/// Whether what the filter or the custom columns print is more than a row of a listing.
pub(super) fn shows_content(expression: &str) -> bool {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        // A field is not shown whole if the next step takes it apart.
        let apart = r"(?<apart>\}?\s*(?:\.\w|\{[.\x22]|[)\]]?\s*\|\s*(?:\{|\[|\(|\x22|\.\w|length|keys|map|group_by)))?";
        Regex::new(&format!(r"^(?<name>\w+)(?:\[[^\]]*\])?\??{apart}")).expect("a tested pattern")
    });
    let shown = without_conditions(expression);
    let starts = shown.match_indices(['.', '{', ',', ' ']).map(|(at, _)| &shown[at + 1..]);
    let mut fields =
        starts.filter_map(|rest| FIELD.captures(&rest[..rest.floor_char_boundary(200)])).peekable();
    fields.peek().is_none()
        || fields.any(|field| {
            CONTENT.contains(&&field["name"])
                || (CONTAINERS.contains(&&field["name"]) && field.name("apart").is_none())
        })
}

/// What is only tested is not shown. Nor are the keys that the filter gives to what it shows.
fn without_conditions(mut expression: &str) -> String {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\w+ *:").expect("a tested pattern"));
    let mut kept = String::new();
    while let Some((before, condition)) = expression.split_once("select(") {
        kept.push_str(before.trim_end().trim_end_matches('|'));
        expression = outermost(condition).map_or("", |(_, after)| after);
    }
    KEY.replace_all(&(kept + expression), "").into()
}

/// Whether the first name that it prints is the namespace.
pub(super) fn starts_with_namespace(expression: &str) -> bool {
    // What is only compared is not printed.
    let first_name = expression
        .split("metadata.name")
        .skip(1)
        .find(|rest| !rest.trim_start_matches("space").trim_start().starts_with(['=', '!']));
    first_name.is_some_and(|rest| rest.starts_with("space"))
}

/// The one value of `field` that the filter lets through, if it lets no other.
pub(super) fn required<'a>(expression: &'a str, field: &str) -> Option<&'a str> {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"@?((?:\.\w+)+) *== *["']([\w-]+)["']"#).expect("a tested pattern")
    });
    let mut tests = TEST.captures_iter(expression).filter(|test| &test[1] == field);
    let found = tests.next().filter(|_| tests.next().is_none())?;
    let test = found.get_match();
    let before = &expression[..test.start()];
    let opening =
        ["select(", "?("].iter().filter_map(|it| Some(before.rfind(it)? + it.len())).max()?;
    let (condition, after) = outermost(&expression[opening..])?;
    let is_required = condition.split(" and ").any(|term| term.trim() == test.as_str())
        && ![" or ", ",", "|", "//"].iter().any(|other| condition.contains(other));
    // Within an object or beside another branch, it filters only a part of the output.
    let per_item = before.rsplit(".items").next().unwrap_or(before);
    let is_partial = expression.matches(".items").count() > 1
        || per_item.matches('{').count() > per_item.matches('}').count()
        || after.trim_start().starts_with([',', '/']);
    found.get(2).map(|name| name.as_str()).filter(|_| is_required && !is_partial)
}

/// The text up to the closing bracket, without what is in brackets of its own, and the text after it.
fn outermost(text: &str) -> Option<(String, &str)> {
    let mut kept = String::new();
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => in_string = !in_string,
            _ if in_string => {}
            '(' => depth += 1,
            ')' if depth == 0 => return Some((kept, &text[at + 1..])),
            ')' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            kept.push(if c.is_whitespace() { ' ' } else { c });
        }
    }
    None
}
