//! What the config adds to the built-in rules.

use std::sync::Arc;

use super::ClusterRules;

type HasNamespace = dyn Fn(&str) -> Option<bool> + Send + Sync;

#[derive(Clone, Default)]
pub struct LabelRules {
    pub(super) ignore: Vec<String>,
    pub(super) owner: Vec<String>,
    pub(super) cluster: ClusterRules,
    /// Whether the relay's own cluster has a namespace of a name, if that is known.
    pub(super) has_namespace: Option<Arc<HasNamespace>>,
}

impl LabelRules {
    pub fn new(ignore_labels: &[String], owner_labels: &[String]) -> Self {
        let clean = |names: &[String]| names.iter().map(|name| name.replace('.', "_")).collect();
        Self { ignore: clean(ignore_labels), owner: clean(owner_labels), ..Self::default() }
    }

    pub fn in_cluster(
        self,
        cluster: ClusterRules,
        has_namespace: impl Fn(&str) -> Option<bool> + Send + Sync + 'static,
    ) -> Self {
        Self { cluster, has_namespace: Some(Arc::new(has_namespace)), ..self }
    }
}
