//! Whether a call went to a system that a runbook excludes.

use std::collections::BTreeSet;

use crate::report::ToolCall;

/// The words of each excluded system's name.
pub(super) struct Excluded(Vec<Vec<String>>);

impl Excluded {
    pub fn new(systems: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let systems = systems.into_iter().map(|system| words(system.as_ref()).collect::<Vec<_>>());
        Self(systems.filter(|words| !words.is_empty()).collect())
    }

    /// `systems` are the programs, kinds and metric prefixes in the call.
    pub fn is_used_by(&self, call: &ToolCall, systems: &[String]) -> bool {
        let names = [&call.tool, &call.toolset].into_iter().chain(systems);
        let mut used: BTreeSet<_> = names.flat_map(|name| words(name)).collect();
        let aliases = ALIASES.iter().filter(|(_, signs)| signs.iter().any(|it| used.contains(*it)));
        let aliases: Vec<_> = aliases.map(|(system, _)| (*system).to_owned()).collect();
        used.extend(aliases);
        self.0.iter().any(|system| system.iter().all(|word| used.contains(word)))
    }
}

/// Systems that a call can use without naming them.
#[rustfmt::skip]
const ALIASES: &[(&str, &[&str])] = &[
    ("istio", &["istioctl", "kiali", "virtualservice", "virtualservices", "destinationrule", "destinationrules"]),
    ("kubectl", &["kubernetes"]),
    ("kubernetes", &["kubectl"]),
    ("loki", &["logcli"]),
    ("opensearch", &["elasticsearch"]),
];

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}
