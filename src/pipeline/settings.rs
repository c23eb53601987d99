//! The config, templates and runbooks in the form that the stages use. A reload replaces all of it at once.

use std::{collections::HashMap, sync::Arc};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Check;
use crate::{
    alert::{LabelRules, Owner, is_namespace},
    cluster::FactsConfig,
    fault::Faults,
    holmes::{Endpoint, HolmesConfig},
    notify::Renderer,
    policy::Policy,
    prompt::{Prompts, Runbooks},
    report::Redactor,
    templates::Templates,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScopeConfig {
    pub shared_namespaces: Vec<String>,
    /// Turns isolation on: each run gets a token of this ServiceAccount in its owner's namespace.
    pub service_account: Option<String>,
}

impl ScopeConfig {
    pub fn validate(&self, faults: &mut Faults) {
        let are_names = self.shared_namespaces.iter().all(|name| is_namespace(name));
        faults.require(
            are_names,
            "scope.shared_namespaces",
            "must be namespace names, not patterns",
        );
    }
}

pub struct Settings {
    pub policy: Arc<Policy>,
    pub labels: LabelRules,
    pub redactor: Redactor,
    pub runbooks: Runbooks,
    pub prompts: Prompts,
    pub renderer: Renderer,
    pub pages: Templates,
    pub holmes: HolmesConfig,
    /// By route name.
    pub endpoints: HashMap<CompactString, Endpoint>,
    pub scope: ScopeConfig,
    pub cluster_name: Option<String>,
    /// None if facts are off.
    pub facts: Option<FactsConfig>,
    pub mail_connections: usize,
    pub checks: Vec<Check>,
}

impl Settings {
    /// Whether the API server that the relay talks to is that of `owner`'s cluster.
    pub fn is_local(&self, owner: &Owner) -> bool {
        owner.cluster.is_none() || owner.cluster.as_deref() == self.cluster_name.as_deref()
    }
}
