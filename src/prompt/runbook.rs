//! One runbook file, in either form: YAML front matter, or a `## Meta` section.

use std::{collections::BTreeMap, path::Path};

use jiff::civil::Date;
use serde::Serialize;
use serde_json::Value;

use crate::{
    alert::is_namespace,
    fault::{Fault, Faults},
    policy::{Matchers, Patterns},
};

/// What a template sees of it is what the model is told.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Runbook {
    pub name: String,
    pub description: String,
    /// Calls to these systems count as wasted.
    pub do_not_use: Vec<String>,
    /// The only tools worth using, if it names any.
    pub tools: Vec<String>,
    pub cautions: Vec<String>,
    pub tool_calls: Option<u32>,
    pub body: String,
}

/// A runbook with what decides its use.
#[derive(Debug, Default)]
pub(super) struct Entry {
    pub runbook: Runbook,
    /// Without any, it is a skill that is left to Holmes.
    pub matchers: Option<Matchers>,
    pub switched_off: bool,
    /// With the line that gives it.
    pub last_updated: Option<(Date, Option<usize>)>,
    pub warnings: Vec<Fault>,
    patterns: Patterns,
}

/// Fields of a skill that mean nothing to the relay.
const SKILL_FIELDS: &[&str] =
    &["name", "license", "compatibility", "metadata", "allowed_tools", "version", "author", "tags"];

/// The lines that a `## Meta` section gives meaning to. Others stay in the body.
const META_FIELDS: &[&str] =
    &["scope", "tools", "caution", "do_not_use", "tool_calls", "last_updated"];

struct Field {
    key: String,
    value: Value,
    line: Option<usize>,
}

impl Runbook {
    /// Whether `text` would load as a namespace's own.
    pub fn check(file: &str, text: &str) -> Result<(), Faults> {
        Entry::parse_within(Patterns::FEW, file, Path::new(file), text).map(drop)
    }
}

impl Entry {
    pub fn parse(name: &str, file: &Path, text: &str) -> Result<Self, Faults> {
        Self::parse_within(Patterns::Any, name, file, text)
    }

    fn parse_within(
        patterns: Patterns,
        name: &str,
        file: &Path,
        text: &str,
    ) -> Result<Self, Faults> {
        // Text pasted from a wiki comes with no-break spaces.
        let text = text.replace('\u{a0}', " ");
        let lines: Vec<_> = (1..).zip(text.split(['\n', '\r']).map(str::trim_end)).collect();
        let (mut fields, rest) = front_matter(file, &lines)?;
        let body = take_meta(rest, &mut fields);
        let runbook = Runbook { name: name.into(), body, ..Runbook::default() };
        let mut entry = Self { runbook, patterns, ..Self::default() };
        let mut faults = Faults::default();
        for field in &fields {
            let fault = |message: String| Fault {
                key: Some(field.key.clone()),
                ..Fault::in_file(file, field.line, message)
            };
            if faults.keep(entry.set(field).map_err(fault)) == Some(false) {
                entry.warnings.push(fault("runbooks have no such field, so it is ignored".into()));
            }
        }
        faults.or(entry)
    }

    /// Whether the field is a known one.
    fn set(&mut self, Field { key, value, line }: &Field) -> Result<bool, String> {
        let runbook = &mut self.runbook;
        match key.as_str() {
            "description" => runbook.description = texts(value)?.join(" "),
            "matchers" if value.is_null() => {
                return Err("list some, or write [] to match every subject".into());
            }
            "matchers" => self.require(&texts(value)?)?,
            "scope" => self.require(&[scope(&texts(value)?.join(","))?.into()])?,
            "do_not_use" => runbook.do_not_use.extend(names(value)?),
            "tools" => runbook.tools.extend(names(value)?),
            "caution" | "cautions" => runbook.cautions.extend(texts(value)?),
            "tool_calls" => {
                let count = scalar(value).and_then(|count| count.parse().ok());
                runbook.tool_calls = Some(
                    count.filter(|count| *count > 0).ok_or("expected a whole number above 0")?,
                );
            }
            "last_updated" => {
                let date = scalar(value).and_then(|date| date.get(..10)?.parse().ok());
                self.last_updated =
                    Some((date.ok_or("expected a date such as 2026-10-17")?, *line));
            }
            "enabled" => {
                self.switched_off = !value.as_bool().ok_or("expected true or false")?;
            }
            other => return Ok(SKILL_FIELDS.contains(&other)),
        }
        Ok(true)
    }

    fn require(&mut self, texts: &[String]) -> Result<(), String> {
        let all = self.matchers.get_or_insert_default();
        for text in texts {
            all.0.extend(parse_matchers(text, &mut self.patterns)?.0);
        }
        Ok(())
    }
}

type Line<'a> = (usize, &'a str);

/// The fields between two `---` lines at the top, and the lines after them.
fn front_matter<'a>(
    file: &Path,
    lines: &'a [Line<'a>],
) -> Result<(Vec<Field>, &'a [Line<'a>]), Fault> {
    let is_rule = |(_, line): &Line| line.trim() == "---";
    let start = lines.iter().position(|(_, line)| !line.trim().is_empty()).unwrap_or(0);
    let Some((opening, after)) = lines[start..].split_first().filter(|(first, _)| is_rule(first))
    else {
        return Ok((Vec::new(), lines));
    };
    let end = after.iter().position(|(_, line)| *line == "---");
    let end = end.ok_or_else(|| {
        Fault::in_file(file, Some(opening.0), "the front matter has no closing `---`")
    })?;
    let yaml: Vec<_> = after[..end].iter().map(|(_, line)| *line).collect();
    // Padded, so that the parser's line numbers are the file's.
    let padded = "\n".repeat(opening.0) + &yaml.join("\n");
    let map: Option<BTreeMap<String, Value>> =
        serde_saphyr::from_str(&padded).map_err(|error| {
            let line = error.location().map_or(opening.0, |at| at.line() as usize);
            let cause = error.without_snippet().to_string();
            Fault::in_file(file, Some(line), format!("the front matter is not valid YAML: {cause}"))
        })?;
    let lines_of_keys: BTreeMap<_, _> = after[..end]
        .iter()
        .filter_map(|(number, line)| Some((line.split_once(':')?.0.trim_end(), *number)))
        .collect();
    let fields = map.into_iter().flatten().map(|(key, value)| Field {
        line: lines_of_keys.get(key.as_str()).copied(),
        key: field_name(&key),
        value,
    });
    Ok((fields.collect(), &after[end + 1..]))
}

/// Moves the fields of a `## Meta` section to `fields`, and returns the remaining text.
fn take_meta(lines: &[Line], fields: &mut Vec<Field>) -> String {
    let (mut in_meta, mut in_code) = (false, false);
    let mut body = Vec::new();
    for &(number, line) in lines {
        let trimmed = line.trim();
        if trimmed.starts_with("```") {
            in_code = !in_code;
            if in_meta {
                continue;
            }
        } else if trimmed.starts_with('#') && !in_code {
            in_meta = field_name(trimmed) == "meta";
            if in_meta {
                continue;
            }
        }
        let field = trimmed.split_once(':').map(|(key, value)| (field_name(key), value));
        match field.filter(|(key, _)| in_meta && META_FIELDS.contains(&key.as_str())) {
            Some((key, value)) => {
                let value = value.trim_start_matches("**").trim().replace('`', "").into();
                fields.push(Field { key, value, line: Some(number) });
            }
            None => body.push(line),
        }
    }
    body.join("\n").trim().into()
}

/// `Do-Not-Use` and `- **do not use**` are both `do_not_use`.
fn field_name(key: &str) -> String {
    key.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase().replace(['-', ' '], "_")
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// One text, or a list of them.
fn texts(value: &Value) -> Result<Vec<String>, &'static str> {
    let items = match value {
        Value::Null => &[],
        Value::Array(items) => items.as_slice(),
        one => std::slice::from_ref(one),
    };
    let texts: Option<_> = items.iter().map(scalar).collect();
    texts.ok_or("expected text or a list of texts; put quotes around any that holds `: ` or `{`")
}

/// A list, or names with commas between them.
fn names(value: &Value) -> Result<Vec<String>, &'static str> {
    let joined = texts(value)?.join(",");
    let names = joined.split(',').map(|name| name.trim_matches([' ', '\t', '[', ']']));
    Ok(names.filter(|name| !name.is_empty()).map(Into::into).collect())
}

fn parse_matchers(text: &str, patterns: &mut Patterns) -> Result<Matchers, String> {
    let matchers = Matchers::parse(text, patterns).map_err(|error| error.to_string())?;
    let never_holds = matchers.0.iter().find(|matcher| {
        matcher.name == "namespace"
            && matcher.is_equality()
            && !matcher.value.is_empty()
            && !is_namespace(&matcher.value)
    });
    match never_holds {
        Some(matcher) => Err(format!(
            "no namespace can be called `{}`; for a pattern, write namespace=~\"a|b\"",
            matcher.value
        )),
        None => Ok(matchers),
    }
}

/// `namespace=payments only`, where `only` adds nothing.
fn scope(scope: &str) -> Result<&str, String> {
    let scope = match scope.rsplit_once(char::is_whitespace) {
        Some((matchers, last)) if field_name(last) == "only" => matchers,
        _ => scope,
    };
    if scope.is_empty() {
        return Err("expected a scope such as `namespace=payments only`".into());
    }
    Ok(scope)
}
