//! What the config adds to the built-in rules.

use std::sync::Arc;

use super::ClusterRules;

type IsMissing = dyn Fn(&str) -> bool + Send + Sync;

#[derive(Clone, Default)]
pub struct LabelRules {
    pub(super) ignore: Vec<String>,
    pub(super) owner: Vec<String>,
    pub(super) cluster: ClusterRules,
    /// Whether the relay's own cluster is known to have no namespace of a name.
    pub(super) is_missing: Option<Arc<IsMissing>>,
}

impl LabelRules {
    pub fn new(ignore_labels: &[String], owner_labels: &[String]) -> Self {
        let clean = |names: &[String]| names.iter().map(|name| name.replace('.', "_")).collect();
        Self { ignore: clean(ignore_labels), owner: clean(owner_labels), ..Self::default() }
    }

    pub fn in_cluster(
        self,
        cluster: ClusterRules,
        is_missing: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { cluster, is_missing: Some(Arc::new(is_missing)), ..self }
    }
}
