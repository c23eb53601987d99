//! The namespaces that a query selects: PromQL, LogQL and TraceQL by their selectors, others by their terms.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    keys::{self, is_namespace},
    kinds::{self, Level},
};

#[derive(Default)]
pub(super) struct Selection {
    pub named: Vec<String>,
    /// It can return nothing but the named namespaces' data and the cluster's.
    pub is_confined: bool,
    /// It selects series about the cluster, which carry their exporter's namespace.
    pub reads_cluster: bool,
    /// It selects series that are the cluster's only in a system namespace.
    pub may_read_cluster: bool,
    /// Such as `istio` for `istio_requests_total`.
    pub metric_prefixes: Vec<String>,
}

/// A condition on a label, such as `namespace=~"a|b"` or `kube_namespace:shop`.
struct Term<'a> {
    label: &'a str,
    operator: &'a str,
    value: &'a str,
}

fn terms(text: &str) -> impl Iterator<Item = Term<'_>> {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        let label = r#"(-|NOT )?["`]?([A-Za-z_@.][A-Za-z0-9_.]*)["`]? *(=~|!~|!=|==|:=|=|:) *"#;
        let value = r#"(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`|([A-Za-z0-9*|-]+))"#;
        Regex::new(&[label, value].concat()).expect("a tested pattern")
    });
    TERM.captures_iter(text).filter_map(|found| {
        let operator = if found.get(1).is_some() { "!=" } else { found.get(3)?.as_str() };
        let value = found.iter().flatten().last()?.as_str();
        Some(Term { label: found.get(2)?.as_str(), operator, value })
    })
}

impl Term<'_> {
    fn is_positive(&self) -> bool {
        !self.operator.starts_with('!')
    }

    /// The namespaces that it spells out, and whether it matches no others.
    fn namespaces(&self) -> (Vec<String>, bool) {
        let choices = self.value.split('|').map(|choice| choice.trim_matches(['^', '$', '(', ')']));
        let choices: Vec<_> =
            choices.map(|it| it.trim_start_matches("?:").replace('\\', "")).collect();
        // In `team-(a|b)` the choices are only parts of names.
        let is_list = !self.value.trim_matches(['^', '$', '(', ')']).contains(['(', ')']);
        let count = choices.len();
        let names: Vec<_> = choices.into_iter().filter(|it| is_list && is_namespace(it)).collect();
        let is_exact = names.len() == count;
        (names, is_exact)
    }
}

/// For a language that is not parsed: every term on a namespace counts.
pub(super) fn mentions(text: &str) -> Selection {
    let mut selection = Selection::default();
    if !text.contains("amespace") {
        return selection;
    }
    let mut is_exact = !text.contains("||") && !text.to_ascii_lowercase().contains(" or ");
    for term in terms(text).filter(|term| term.is_positive() && keys::rank(term.label).is_some()) {
        let (names, is_all) = term.namespaces();
        selection.named.extend(names);
        is_exact &= is_all;
    }
    let in_paths = text.split("/namespaces/").skip(1).filter_map(|rest| rest.split_once('/'));
    let in_paths = in_paths.map(|(name, _)| name).filter(|name| is_namespace(name));
    selection.named.extend(in_paths.map(Into::into));
    selection.is_confined = is_exact && !selection.named.is_empty();
    selection
}

/// The namespaces that a query within JSON selects by their whole name.
pub(super) fn selected_in(query: &str) -> impl Iterator<Item = &str> {
    let values = query.split("namespace=").skip(1).map(|it| it.trim_start_matches(['\\', '"']));
    values.filter_map(|value| value.split(['\\', '"']).next())
}

/// Words of PromQL that are neither functions nor metrics.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "and", "or", "unless", "bool", "offset", "atan2", "inf", "nan", "sum", "min", "max", "avg", "count", "group",
    "stddev", "stdvar", "topk", "bottomk", "quantile", "count_values",
];
/// These are followed by label names in brackets.
const GROUPINGS: &[&str] = &["by", "without", "on", "ignoring", "group_left", "group_right"];

/// Each selector is judged by itself. Only in PromQL is a bare name a selector too.
pub(super) fn selectors(query: &str, is_promql: bool) -> Selection {
    let mut selection = Selection { is_confined: true, ..Selection::default() };
    let mut rest = query;
    while let Some(first) = rest.chars().next() {
        let word_end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_:.".contains(c));
        let (word, after) = rest.split_at(word_end.unwrap_or(rest.len()));
        let after = after.trim_start();
        let is = |words: &[&str]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
        rest = if after.starts_with('{') {
            let (matchers, after) = after.split_at(end_of(after, b'}'));
            selection.add(word, matchers);
            after
        } else if word.is_empty() {
            match first {
                '"' | '\'' | '`' => &rest[end_of_string(rest.as_bytes())..],
                '[' => &rest[end_of(rest, b']')..],
                '#' => rest.split_once('\n').map_or("", |(_, after)| after),
                _ if first.is_whitespace() => after,
                _ => &rest[first.len_utf8()..],
            }
        } else if is(GROUPINGS) && after.starts_with('(') {
            &after[end_of(after, b')')..]
        } else {
            let is_number = first.is_ascii_digit() || first == '.';
            if is_promql && !is_number && !after.starts_with('(') && !is(KEYWORDS) && !is(GROUPINGS)
            {
                selection.add(word, "");
            }
            after
        };
    }
    if !is_promql && !selection.is_confined {
        // Promtail's chart names a stream's job `NAMESPACE/APP`; `integrations/` is Grafana's own.
        let jobs = terms(query).filter(|term| term.label == "job" && term.is_positive());
        let names = jobs.filter_map(|term| Some(term.value.split_once('/')?.0));
        selection
            .named
            .extend(names.filter(|it| is_namespace(it) && *it != "integrations").map(Into::into));
        // LogQL can pick the namespace later, in a label filter.
        let filters = query.split('|').skip(1).filter(|stage| stage.starts_with(' '));
        selection.named.extend(filters.flat_map(|stage| mentions(stage).named));
    }
    selection
}

impl Selection {
    fn add(&mut self, metric: &str, matchers: &str) {
        // Istio's word for a peer outside the mesh.
        let terms: Vec<_> =
            terms(matchers).filter(|term| term.is_positive() && term.value != "unknown").collect();
        let by_name =
            terms.iter().find(|term| term.label == "__name__" && !term.value.contains('|'));
        let metric = by_name.map_or(metric, |term| term.value);
        self.metric_prefixes.extend(metric.split('_').next().map(Into::into));
        let job = terms.iter().find(|term| term.label == "job").map_or("", |term| term.value);
        // `up` is about whatever its job scrapes.
        match kinds::of_series(metric, if metric == "up" { job } else { "" }) {
            Level::Cluster => self.reads_cluster = true,
            Level::Either => {
                let is_api_server = kinds::is_api_server(metric, job);
                let named = terms.iter().filter(|term| keys::rank(term.label).is_some());
                let named = named.flat_map(|term| term.namespaces().0);
                self.named
                    .extend(named.filter(|it| !kinds::is_system_namespace(it, is_api_server)));
                self.may_read_cluster = true;
            }
            Level::Namespace => self.add_namespaced(&terms, matchers),
        }
    }

    fn add_namespaced(&mut self, terms: &[Term], matchers: &str) {
        // As for an alert, the best label says whose series these are: the others may be the exporter's.
        let best = terms.iter().filter_map(|term| keys::rank(term.label)).min();
        let mut is_exact = false;
        for term in terms.iter().filter(|term| best.is_some() && keys::rank(term.label) == best) {
            let (names, is_all) = term.namespaces();
            self.named.extend(names);
            is_exact |= is_all;
        }
        self.is_confined &= is_exact && !matchers.contains("||") && !matchers.contains(" or ");
    }
}

/// Where the bracket that opens `text` has closed, or else the end of the text.
fn end_of(text: &str, closing: u8) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        at += if matches!(byte, b'"' | b'\'' | b'`') { end_of_string(&bytes[at..]) } else { 1 };
        if byte == closing {
            break;
        }
    }
    at
}

/// Where the string that opens `bytes` has closed, or else their end.
fn end_of_string(bytes: &[u8]) -> usize {
    let mut is_escaped = false;
    let closing = bytes.iter().skip(1).position(|byte| {
        let closes = !is_escaped && Some(byte) == bytes.first();
        is_escaped = !is_escaped && *byte == b'\\' && bytes.first() != Some(&b'`');
        closes
    });
    closing.map_or(bytes.len(), |at| at + 2)
}
