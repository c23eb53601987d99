//! What the parameters of a call say.

use serde_json::Value;

use super::{
    keys::{self, is_namespace},
    query,
};
use crate::report::ToolCall;

/// Parameters that hold words for people, text to search for, or where a server runs.
#[rustfmt::skip]
const FREE_TEXT: &[&str] = &[
    "description", "filter", "exclude_filter", "filter_pattern", "search_term", "keyword", "prometheus_namespace", "sql",
];

/// What the namespace parameters and the queries select, taken together.
pub(super) fn selection(call: &ToolCall, is_promql: bool) -> query::Selection {
    let mut all = query::Selection::default();
    let mut is_open = false;
    visit(&call.params, "", &mut |key, value| {
        let is_query = matches!(key, "query" | "match" | "q" | "expr" | "logql" | "promql");
        let one = if FREE_TEXT.contains(&key) {
            return;
        } else if keys::rank(key).is_some() {
            let names: Vec<_> = value.split([',', '|']).map(str::trim).collect();
            let is_confined = names.iter().all(|name| is_namespace(name));
            let named =
                names.into_iter().filter(|name| is_namespace(name)).map(Into::into).collect();
            query::Selection { named, is_confined, ..query::Selection::default() }
        } else if is_query && (is_promql || value.contains('{')) {
            query::selectors(value, is_promql)
        } else {
            query::mentions(value)
        };
        is_open |= key == "should"
            || (!one.is_confined && (!one.named.is_empty() || (is_query && is_promql)));
        all.is_confined |= one.is_confined;
        all.reads_cluster |= one.reads_cluster;
        all.may_read_cluster |= one.may_read_cluster;
        all.named.extend(one.named);
        all.metric_prefixes.extend(one.metric_prefixes);
    });
    all.is_confined &= !is_open;
    all
}

pub(super) fn namespace(call: &ToolCall) -> Option<&str> {
    text(call, &["namespace"])
}

pub(super) fn kind(call: &ToolCall) -> Option<&str> {
    text(call, &["kind"])
}

pub(super) fn expression(call: &ToolCall) -> &str {
    text(call, &["jq_expr"]).unwrap_or_default()
}

/// The first of these parameters that is set. Holmes's tools take `None` for unset.
pub(super) fn text<'a>(call: &'a ToolCall, keys: &[&str]) -> Option<&'a str> {
    let mut values = keys.iter().filter_map(|key| call.params.get(key)?.as_str());
    values.find(|value| !matches!(*value, "" | "None")).map(str::trim)
}

/// Every string, with the key that it stands under. Of Elasticsearch's clauses, what must not match is left out, and
/// one that need not match is announced by its key.
pub(super) fn visit<'a>(value: &'a Value, key: &'a str, each: &mut impl FnMut(&'a str, &'a str)) {
    match value {
        Value::String(text) => each(key, text),
        Value::Array(items) => items.iter().for_each(|item| visit(item, key, each)),
        Value::Object(fields) => {
            for (inner, value) in fields.iter().filter(|(inner, _)| *inner != "must_not") {
                if inner == "should" {
                    each(inner, "");
                }
                // The long form is `{"namespace": {"value": "shop"}}`.
                let is_operand = keys::rank(key).is_some() && matches!(&**inner, "value" | "query");
                visit(value, if is_operand { key } else { inner }, each);
            }
        }
        _ => {}
    }
}
