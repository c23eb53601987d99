//! Where a reader goes next: the runbook, the alert's source and a prefilled silence.

use url::{Url, form_urlencoded::byte_serialize};

use crate::{
    alert::Subject,
    report::{MASK, markdown::web_url},
};

pub const SILENCE: &str = "Silence";
/// Longer addresses are left out, since a cut one would lead nowhere.
const MAX_URL_BYTES: usize = 2500;

pub fn links(subject: &Subject, is_firing: bool) -> Vec<(&'static str, Url)> {
    let runbook = subject.annotations.get("runbook_url").and_then(web_url);
    let silence = if is_firing && subject.ask.is_none() { silence(subject) } else { None };
    [("Runbook", runbook), ("Source", web_url(&subject.generator_url)), (SILENCE, silence)]
        .into_iter()
        .filter_map(|(label, url)| Some((label, url?)))
        .filter(|(_, url)| url.as_str().len() <= MAX_URL_BYTES)
        .collect()
}

fn silence(subject: &Subject) -> Option<Url> {
    let sender = web_url(&subject.external_url)?;
    let base = sender.as_str().trim_end_matches('/');
    let mut matchers = matchers(subject);
    // Alertmanager's page does not read `+` as a space.
    let encode =
        |text: &str| byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
    web_url(&if let Some((uid, organisation)) = grafana_rule(subject, base) {
        // Those who may silence only some rules need the uid.
        matchers.insert(0, ("__alert_rule_uid__".into(), "=", uid));
        let query: String = (matchers.iter())
            .map(|(name, op, value)| format!("&matcher={}", encode(&format!("{name}{op}{value}"))))
            .chain(organisation.map(|id| format!("&orgId={}", encode(&id))))
            .collect();
        format!("{base}/alerting/silence/new?alertmanager=grafana{query}")
    } else {
        let quoted: Vec<_> = (matchers.iter())
            .map(|(name, op, value)| match *op {
                "=" if value.contains(needs_escape) => format!("{name}=~\"{}\"", pattern(value)),
                op => format!("{name}{op}\"{value}\""),
            })
            .collect();
        format!("{base}/#/silences/new?filter={}", encode(&format!("{{{}}}", quoted.join(","))))
    })
}

/// The rule's uid and organisation, if Grafana itself is the sender. What it hands to an Alertmanager is
/// silenced there.
fn grafana_rule(subject: &Subject, sender: &str) -> Option<(String, Option<String>)> {
    let source = web_url(&subject.generator_url)?;
    let path = source.as_str().strip_prefix(sender)?.strip_prefix("/alerting/grafana/")?;
    let organisation = source.query_pairs().find(|(name, _)| name == "orgId");
    Some((path.split_once('/')?.0.into(), organisation.map(|(_, id)| id.into())))
}

/// Before 0.32, Alertmanager's page keeps the backslash of an escape, and the silence then matches nothing.
fn needs_escape(c: char) -> bool {
    matches!(c, '"' | '\\') || c.is_control()
}

/// A regular expression for `text` that has no backslash.
fn pattern(text: &str) -> String {
    let parts = text.chars().map(|c| match c {
        '\n' => "[[:space:]]".into(),
        c if needs_escape(c) || c == '^' => ".".into(),
        c if ".+*?()|[]{}$".contains(c) => format!("[{c}]"),
        c => c.to_string(),
    });
    parts.collect()
}

/// Label, operator and value: they cover every pod of the subject, and no other subject.
fn matchers(subject: &Subject) -> Vec<(String, &'static str, String)> {
    let names_owner = |name: &str, value: &str| {
        name.contains("namespace") && Some(value) == subject.owner.namespace.as_deref()
    };
    let sent_as = |name: &str| subject.sent_as.get(name).unwrap_or(name).to_owned();
    let labels = subject.labels.iter();
    // Without a label known to name the owner, one of `dedup.owner_labels` did.
    let has_usual_owner = labels.clone().any(|(name, value)| names_owner(name, value));
    let mut matchers: Vec<_> = labels
        .filter(|&(name, value)| {
            name == "alertname"
                || names_owner(name, value)
                || (!has_usual_owner && Some(value) == subject.owner.namespace.as_deref())
        })
        .map(|(name, value)| (sent_as(name), "=", value.to_owned()))
        .collect();
    // `?cluster=` may have added the label, and then the sender's alert has none.
    let cluster = (subject.labels.iter())
        .filter(|(_, value)| subject.owner.cluster.as_deref() == Some(value))
        .filter(|(name, _)| subject.workload_label() != Some(name))
        .map(|(name, value)| (name, "=~", format!("{}|", pattern(value))));
    // A redacted or clipped value would match nothing.
    let particulars =
        subject.particulars().filter(|(_, value)| !value.contains(MASK) && !value.ends_with('…'));
    let particulars = particulars.map(|(name, value)| (name, "=", value.to_owned()));
    for (name, op, value) in cluster.chain(workload(subject)).chain(particulars) {
        let name = sent_as(name);
        if matchers.iter().all(|(known, ..)| *known != name) {
            matchers.push((name, op, value));
        }
    }
    matchers
}

fn workload(subject: &Subject) -> Option<(&str, &'static str, String)> {
    let name = subject.workload.as_ref()?.name.as_str();
    let label = subject.workload_label()?;
    let value = subject.labels.get(label)?;
    Some(match value.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')) {
        // As many parts as this one has, so that `cart` leaves the pods of `cart-api` alone.
        Some(suffix) => (label, "=~", pattern(name) + &"-[^-]+".repeat(suffix.split('-').count())),
        None => (label, "=", value.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(labels: &[(&str, &str)]) -> Subject {
        let labels = [labels, &[("alertname", "Down"), ("severity", "critical")]].concat();
        Subject { external_url: "https://am.example/x/".into(), ..Subject::example(&labels) }
    }

    #[test]
    fn a_silence_covers_the_workload_in_the_senders_own_labels() {
        let pod = "cart-7d9f8b6c5d-x2k4p";
        for (labels, filter) in [
            (
                &[("namespace", "shop"), ("pod", pod)][..],
                r#"namespace="shop",pod=~"cart-[^-]+-[^-]+""#,
            ),
            (
                &[("namespace", "shop"), ("deployment", "cart")],
                r#"namespace="shop",deployment="cart""#,
            ),
            (&[("node", "n1"), ("cluster", "eu.1")], r#"cluster=~"eu[.]1|",node="n1""#),
            (&[("node", "n1"), ("cluster", "prod-eu")], r#"cluster=~"prod-eu|",node="n1""#),
            (&[("volume", r#"C:\data "(1)""#)], r#"volume=~"C:.data .[(]1[)].""#),
            (
                &[
                    ("namespace", "monitoring"),
                    ("exported_namespace", "shop"),
                    ("exported_pod", "db-0"),
                ],
                r#"exported_namespace="shop",exported_pod=~"db-[^-]+""#,
            ),
            (
                &[("k8s_namespace_name", "shop"), ("k8s_deployment_name", "cart")],
                r#"k8s_namespace_name="shop",k8s_deployment_name="cart""#,
            ),
            (
                &[("kubernetes_namespace", "shop"), ("kubernetes_pod_name", "db-0")],
                r#"kubernetes_namespace="shop",kubernetes_pod_name=~"db-[^-]+""#,
            ),
            (
                &[("exported_namespace", "shop"), ("pod", "certs-0"), ("name", "web-tls")],
                r#"exported_namespace="shop",pod=~"certs-[^-]+",name="web-tls""#,
            ),
            (
                &[("namespace", "shop"), ("job_name", "backup-29983210"), ("pod", "metrics-0")],
                r#"namespace="shop",job_name=~"backup-[^-]+""#,
            ),
            (
                &[("namespace", "shop"), ("topic", "orders"), ("user", MASK), ("job", "kafka")],
                r#"namespace="shop",job="kafka",topic="orders""#,
            ),
            (
                &[
                    ("k8s.namespace.name", "shop"),
                    ("k8s.deployment.name", "cart"),
                    ("db.name", "x"),
                ],
                r#"k8s.namespace.name="shop",k8s.deployment.name="cart",db.name="x""#,
            ),
            (&[("job", "kubelet"), ("service", "kubelet")], r#"job="kubelet",service="kubelet""#),
            (
                &[
                    ("namespace", "shop"),
                    ("pod", "db-0"),
                    ("job", "db"),
                    ("temporal_namespace", "pay"),
                ],
                r#"namespace="shop",pod=~"db-[^-]+",temporal_namespace="pay""#,
            ),
        ] {
            let url = silence(&subject(labels)).unwrap().to_string();
            let query = url.strip_prefix("https://am.example/x/#/silences/new?").unwrap();
            let (_, found) = url::form_urlencoded::parse(query.as_bytes()).next().unwrap();
            assert_eq!(found, format!(r#"{{alertname="Down",{filter}}}"#));
        }
    }

    #[test]
    fn a_grafana_alert_is_silenced_where_it_was_sent_from() {
        let link = |grafana: &str| {
            let generator_url = format!("{grafana}/alerting/grafana/abc123/view?orgId=2");
            silence(&Subject { generator_url, ..subject(&[]) }).unwrap().to_string()
        };
        assert_eq!(
            link("https://am.example/x"),
            "https://am.example/x/alerting/silence/new?alertmanager=grafana\
             &matcher=__alert_rule_uid__%3Dabc123&matcher=alertname%3DDown&orgId=2"
        );
        for elsewhere in ["https://grafana.example", "https://am.example/x/grafana"] {
            assert!(link(elsewhere).starts_with("https://am.example/x/#/silences/new?filter="));
        }
    }

    #[test]
    fn an_address_that_is_not_a_web_page_gets_no_link() {
        let mut subject = Subject { generator_url: "/graph".into(), ..subject(&[]) };
        subject.annotations.insert("runbook_url", "javascript:alert(1)");
        assert_eq!(links(&subject, false), []);
    }
}
