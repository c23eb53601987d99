//! Which subjects an operator means: matchers, and bare words.

use std::sync::LazyLock;

use compact_str::CompactString;
use regex::{Regex, RegexBuilder};

use crate::{
    alert::{Owner, Subject, workload_of_pod},
    engine::search_index::{Listing, Mention},
    policy::{Matcher, Matchers},
    store::Key,
};

/// Each is tried on every stored subject.
const MAX_CONDITIONS: usize = 20;

/// Conditions that must all hold. None at all find everything.
#[derive(Debug, Default)]
pub struct Search(Vec<Condition>);

#[derive(Debug)]
enum Condition {
    /// A part of an alert name, namespace or workload, in any letter case; or a pod.
    Word(Regex, Pod),
    Pod(Pod),
    Label(Matcher),
}

/// A subject keeps only a sample of its pods, so a pod also stands for its workload.
#[derive(Debug)]
struct Pod {
    workload: CompactString,
}

impl Pod {
    fn new(name: &str) -> Self {
        Self { workload: workload_of_pod(name, None).name }
    }

    fn belongs_to(&self, subject: &Subject) -> bool {
        let is_sibling = |pod: &CompactString| workload_of_pod(pod, None).name == self.workload;
        workload(subject) == self.workload || subject.pods.iter().any(is_sibling)
    }
}

fn workload(subject: &Subject) -> &str {
    subject.workload.as_ref().map_or("", |workload| &workload.name)
}

impl Search {
    /// Each term is a word, or matchers in Alertmanager's syntax. The error is for the operator.
    pub fn parse<'a>(terms: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let mut conditions = Vec::new();
        for term in terms.into_iter().map(str::trim).filter(|term| !term.is_empty()) {
            if term.contains(['=', '~', '!', '{', '}']) {
                let Matchers(matchers) = term.parse().map_err(|error| format!("{error}"))?;
                conditions.extend(matchers.into_iter().map(Condition::of));
            } else {
                let word = term.trim_matches('"');
                let part = RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
                let part = part.map_err(|_| "a word of the search is too long")?;
                conditions.push(Condition::Word(part, Pod::new(word)));
            }
            if conditions.len() > MAX_CONDITIONS {
                return Err(format!("a search takes at most {MAX_CONDITIONS} matchers and words"));
            }
        }
        Ok(Self(conditions))
    }

    /// The terms in a search box: spaces part them, except within quotes, braces or a matcher.
    pub fn terms_of(text: &str) -> impl Iterator<Item = &str> {
        static TERM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:"(?:\\.|[^"\\])*"|\s*(?:=~|!~|!=|=|,)\s*|\{\s*|\s*\}|\S)+"#)
                .expect("the pattern is valid")
        });
        TERM.find_iter(text).map(|term| term.as_str())
    }

    pub(super) fn finds(&self, subject: &Subject) -> bool {
        self.0.iter().all(|condition| match condition {
            Condition::Word(part, pod) => {
                let namespace = subject.label("namespace").unwrap_or_default();
                [subject.alertname(), namespace, workload(subject)]
                    .iter()
                    .any(|name| part.is_match(name))
                    || pod.belongs_to(subject)
            }
            Condition::Pod(pod) => pod.belongs_to(subject),
            Condition::Label(matcher) => match &*matcher.name {
                "workload" => matcher.accepts(Some(workload(subject))),
                "pod" if !subject.pods.is_empty() => {
                    subject.pods.iter().any(|pod| matcher.accepts(Some(pod)))
                }
                name => matcher.accepts(subject.label(name)),
            },
        })
    }

    /// False only if it finds no subject of the investigation that has these listings.
    pub(super) fn may_find(&self, listings: &[Listing]) -> bool {
        self.0.iter().all(|condition| listings.iter().any(|listing| condition.may_hold(listing)))
    }

    /// The part of the index that holds all that it can find, if a condition names something exactly.
    pub(super) fn mentions(&self) -> Option<Key<Mention>> {
        // The rarest kind of name first.
        ["workload", "alertname", "namespace"].into_iter().find_map(|name| {
            self.0.iter().find_map(|condition| match condition {
                Condition::Pod(pod) if name == "workload" => {
                    Some(Mention::range(name, &pod.workload))
                }
                Condition::Label(it) if it.name == name && it.is_equality() => {
                    Some(Mention::range(name, &it.value))
                }
                _ => None,
            })
        })
    }

    /// False only if it finds no subject of this owner.
    pub(super) fn may_find_in(&self, owner: &Owner) -> bool {
        self.0.iter().all(|condition| match condition {
            Condition::Label(matcher) if matcher.name == "namespace" => {
                matcher.accepts(owner.namespace.as_deref())
            }
            _ => true,
        })
    }
}

impl Condition {
    fn of(matcher: Matcher) -> Self {
        if matcher.name == "pod" && matcher.is_equality() && !matcher.value.is_empty() {
            Self::Pod(Pod::new(&matcher.value))
        } else {
            Self::Label(matcher)
        }
    }

    fn may_hold(&self, Listing { namespace, alertname, workload, .. }: &Listing) -> bool {
        match self {
            Self::Word(part, pod) => {
                *workload == pod.workload
                    || [alertname, namespace, workload].iter().any(|name| part.is_match(name))
            }
            Self::Pod(pod) => *workload == pod.workload,
            Self::Label(matcher) => match &*matcher.name {
                "namespace" => matcher.accepts(Some(namespace)),
                "alertname" => matcher.accepts(Some(alertname)),
                "workload" => matcher.accepts(Some(workload)),
                _ => true,
            },
        }
    }
}
