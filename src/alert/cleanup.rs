//! Label clean-up, so that the later rules see one spelling of each label.

use std::borrow::Cow;

use super::{Labels, body::Pairs, platform::runs_exporters};

/// The label on the left replaces the one on the right, which described the scrape target. Later rows win.
const REPLACES: &[(&str, &str)] = &[
    ("k8s_pod_name", "pod"),
    ("k8s_container_name", "container"),
    ("k8s_node_name", "node"),
    ("k8s_deployment_name", "deployment"),
    ("k8s_statefulset_name", "statefulset"),
    ("k8s_daemonset_name", "daemonset"),
    ("k8s_cronjob_name", "cronjob"),
    ("k8s_replicaset_name", "replicaset"),
    ("k8s_job_name", "job_name"),
    ("pod_name", "pod"),
    ("exported_pod", "pod"),
    ("exported_container", "container"),
    ("exported_node", "node"),
];

/// One alert's labels, cleaned and sorted by name.
#[derive(Clone, Default)]
pub(super) struct LabelSet<'a> {
    pairs: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// The labels that were renamed, each with the name that it came under.
    pub sent_as: Vec<(Cow<'a, str>, Cow<'a, str>)>,
}

impl<'a> LabelSet<'a> {
    pub fn clean(raw: Pairs<'a>) -> Self {
        let mut labels = Vec::with_capacity(raw.len() + 1);
        let mut sent_as = Vec::new();
        for (mut name, value) in raw {
            if name.contains('.') {
                let plain = Cow::from(name.replace('.', "_"));
                sent_as.push((plain.clone(), std::mem::replace(&mut name, plain)));
            }
            let value = value.get();
            let is_istio_placeholder = value == "unknown" && name.starts_with("destination_");
            if !value.is_empty() && !is_istio_placeholder {
                labels.push((name, value));
            }
        }
        labels.sort();
        labels.dedup_by(|a, b| a.0 == b.0);
        let mut labels = Self { pairs: labels, sent_as };
        let has_other_spellings = labels.iter().any(|(name, _)| {
            name.starts_with("k8s_") || name.starts_with("exported_") || name == "pod_name"
        });
        if has_other_spellings {
            labels.respell();
        }
        if labels.has("pod") {
            labels.remove("kubernetes_pod_name");
        } else {
            labels.rename("kubernetes_pod_name", "pod");
        }
        labels
    }

    /// Those that a subject has kept.
    pub fn stored(labels: &'a Labels, sent_as: &'a Labels) -> Self {
        let borrow = |it: &'a Labels| it.iter().map(|(a, b)| (a.into(), b.into())).collect();
        Self { pairs: borrow(labels), sent_as: borrow(sent_as) }
    }

    fn respell(&mut self) {
        if self.has_exporters_attributes() {
            self.pairs.retain(|(name, _)| !name.starts_with("k8s_") || name.contains("cluster"));
        }
        // Without a pod, it is the name of one of Docker's.
        let container = self.has("pod_name").then_some(&("container_name", "container"));
        for (from, to) in container.into_iter().chain(REPLACES) {
            self.rename(from, to);
        }
    }

    fn rename(&mut self, from: &'static str, to: &'static str) {
        let Some(value) = self.remove(from) else { return };
        self.remove(to);
        self.set_default(to, value);
        let sent_as = self.sent_as(from).map_or(from.into(), |dotted| dotted.to_owned().into());
        self.sent_as.push((to.into(), sent_as));
    }

    /// OpenTelemetry's `k8s_*` describe what a collector scraped. For a shared exporter, that is not the victim.
    fn has_exporters_attributes(&self) -> bool {
        let names_state_metrics = |label| self.contains(label, "kube-state-metrics");
        let was_scraped = ["job", "service_name"].into_iter().any(names_state_metrics)
            && ["k8s_pod_name", "k8s_deployment_name"].into_iter().any(names_state_metrics);
        let (Some(scraped), Some(own)) = (self.get("k8s_namespace_name"), self.get("namespace"))
        else {
            return was_scraped;
        };
        let is_collectors = runs_exporters(own)
            || ["collector", "otel", "alloy"].iter().any(|name| self.contains("pod", name));
        let is_exporters = runs_exporters(scraped)
            || self.contains("k8s_pod_name", "exporter")
            || names_state_metrics("job");
        was_scraped || (scraped != own && is_exporters && !is_collectors)
    }

    /// The name that a label came under, if it was renamed.
    pub fn sent_as(&self, name: &str) -> Option<&str> {
        self.sent_as.iter().rfind(|(to, _)| *to == name).map(|(_, from)| &**from)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn contains(&self, name: &str, part: &str) -> bool {
        self.get(name).is_some_and(|value| value.contains(part))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.pairs.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn set_default(&mut self, name: impl Into<Cow<'a, str>>, value: Cow<'a, str>) {
        let name = name.into();
        if let Err(at) = self.pairs.binary_search_by(|(key, _)| key.cmp(&name)) {
            self.pairs.insert(at, (name, value));
        }
    }

    fn remove(&mut self, name: &str) -> Option<Cow<'a, str>> {
        self.pairs.iter().position(|(key, _)| key == name).map(|at| self.pairs.remove(at).1)
    }
}
