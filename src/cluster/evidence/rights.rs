//! Asks the API server whether evidence may be read, for `check --live`.

use futures::{StreamExt, TryStreamExt, stream};
use kube::{api::PostParams, core::Request};
use serde_json::{Value, json};

use super::{
    Reader,
    api::{
        AUTOSCALERS, BUDGETS, CLAIMS, CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, EVENTS, JOBS, NODES,
        PODS, QUOTAS, REPLICA_SETS, REVISIONS, Resource, SERVICES, STATEFUL_SETS, STORAGE_CLASSES,
    },
    objects::{items, joined, text},
};
use crate::{
    cluster::{Cluster, ClusterError},
    text::counted,
};

const CONCURRENT_REQUESTS: usize = 16;
const MAX_NAMESPACES: u32 = 500;
/// Of the namespaces whose pods may be listed, this many have every right tried.
const MAX_TRIED: usize = 20;

/// A verb, a resource and a subresource.
type Right = (&'static str, Resource, &'static str);

const LIST_PODS: Right = ("list", PODS, "");
const READ_LOGS: Right = ("get", PODS, "log");
const IN_CLUSTER: &[Right] =
    &[("get", NODES, ""), ("list", NODES, ""), ("list", STORAGE_CLASSES, "")];
#[rustfmt::skip]
const IN_NAMESPACE: &[Right] = &[
    LIST_PODS, ("get", PODS, ""), ("list", EVENTS, ""), ("get", SERVICES, ""), ("get", CLAIMS, ""),
    ("list", QUOTAS, ""), ("get", DEPLOYMENTS, ""), ("get", STATEFUL_SETS, ""), ("get", DAEMON_SETS, ""),
    ("get", REPLICA_SETS, ""), ("list", REPLICA_SETS, ""), ("list", REVISIONS, ""), ("get", JOBS, ""),
    ("list", JOBS, ""), ("get", CRON_JOBS, ""), ("get", AUTOSCALERS, ""), ("get", BUDGETS, ""),
];

impl Cluster {
    /// Where evidence may be read, or which rights are missing.
    pub async fn try_rights(&self, reader: Reader<'_>) -> Result<String, String> {
        let (places, missing) = self.missing_rights(reader).await.map_err(|it| it.to_string())?;
        let who =
            reader.service_account.map_or("the relay".into(), |it| format!("the account {it}"));
        let places = match &places[..] {
            [] => return Err(format!("found no namespace in which {who} may list pods")),
            [all] if all.is_empty() => "every namespace".into(),
            few @ ([_] | [_, _] | [_, _, _]) => few.join(", "),
            many => counted(many.len(), "namespace", "namespaces"),
        };
        if !missing.is_empty() {
            return Err(format!("these rights are missing: {}", missing.join("; ")));
        }
        Ok(format!(
            "{who} may read evidence{} in {places}",
            if reader.logs { " and logs" } else { "" }
        ))
    }

    /// The namespaces whose pods may be listed, where an empty name is all of them, and what is missing there.
    async fn missing_rights(
        &self,
        reader: Reader<'_>,
    ) -> Result<(Vec<String>, Vec<String>), ClusterError> {
        let mut missing = Vec::from_iter(refused(&self.client, "", IN_CLUSTER).await?);
        let is_cluster_wide = reader.service_account.is_none()
            && refused(&self.client, "", &[LIST_PODS]).await?.is_none();
        let candidates =
            if is_cluster_wide { vec![String::new()] } else { self.namespace_names().await };
        let readable = stream::iter(candidates).map(async |namespace| {
            let client = match reader.service_account {
                Some(account) => self.client_of(&namespace, account).await.ok()?,
                None => self.client.clone(),
            };
            let is_readable = refused(&client, &namespace, &[LIST_PODS]).await.ok()?.is_none();
            is_readable.then_some((namespace, client))
        });
        let readable: Vec<_> =
            readable.buffered(CONCURRENT_REQUESTS).filter_map(async |it| it).collect().await;
        let rights = [IN_NAMESPACE, if reader.logs { &[READ_LOGS] } else { &[] }].concat();
        for (namespace, client) in readable.iter().take(MAX_TRIED) {
            missing.extend(refused(client, namespace, &rights).await?);
        }
        Ok((readable.into_iter().map(|(namespace, _)| namespace).collect(), missing))
    }

    /// Only the relay's own, if the others may not be listed.
    async fn namespace_names(&self) -> Vec<String> {
        let params = kube::api::ListParams::default().limit(MAX_NAMESPACES);
        let listed = async {
            let request = Request::new("/api/v1/namespaces").list_metadata(&params).ok()?;
            let list: Value = self.client.request(request).await.ok()?;
            Some(items(&list["items"]).map(|it| text(&it["metadata"]["name"])).collect())
        };
        listed.await.unwrap_or_else(|| vec![self.client.default_namespace().into()])
    }
}

/// Such as `get pods/log, list events in shop`. None if all are granted.
async fn refused(
    client: &kube::Client,
    namespace: &str,
    rights: &[Right],
) -> Result<Option<String>, ClusterError> {
    let reviews = stream::iter(rights).map(async |&(verb, Resource { group, plural, .. }, part)| {
        let attributes = json!({
            "namespace": namespace, "verb": verb, "group": group, "resource": plural, "subresource": part,
        });
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        });
        let request = Request::new("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
            .create(&PostParams::default(), review.to_string().into())?;
        let is_allowed = client.request::<Value>(request).await?["status"]["allowed"] == true;
        let right = format!("{verb} {}", joined([plural, part], "/"));
        Ok::<_, ClusterError>(if is_allowed { String::new() } else { right })
    });
    let refused =
        joined(reviews.buffered(CONCURRENT_REQUESTS).try_collect::<Vec<_>>().await?, ", ");
    Ok((!refused.is_empty()).then(|| joined([&*refused, namespace], " in ")))
}
