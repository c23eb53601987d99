//! Whether a subject's pods are on a node that is down.

use std::sync::Arc;

use futures::future::join_all;

use super::{
    api::{Api, NODES},
    objects::Object,
    pod::Pod,
    target::Target,
};
use crate::{alert::Subject, cluster::ClusterError};

/// Past this many, the pods are taken to be too spread out for lost nodes to explain them.
const MAX_NODES: usize = 10;

/// The nodes of all the pods that the subject is about, if none of those nodes is Ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DownNodes {
    pub names: Vec<String>,
    /// False if the nodes may not be read, so that only their own alerts can tell.
    pub is_confirmed: bool,
}

pub async fn down_nodes(
    api: &Api<'_>,
    subject: &Subject,
    named: &[Arc<Pod>],
    target: &Target,
) -> Option<DownNodes> {
    let find = |name: &str| named.iter().chain(&target.pods).find(|pod| pod.name() == name);
    // A named pod that is gone may have been anywhere.
    let mut pods = subject.pods.iter().map(|name| find(name)).collect::<Option<Vec<_>>>()?;
    if pods.is_empty() || subject.pod_count as usize > pods.len() {
        let own: Vec<_> = target.pods.iter().filter(|pod| !pod.has_succeeded()).collect();
        if !target.has_all_pods || own.len() < subject.pod_count.max(1) as usize {
            return None;
        }
        pods.extend(own);
    }
    let mut names = pods.iter().map(|pod| pod.node()).collect::<Option<Vec<_>>>()?;
    names.sort();
    names.dedup();
    if names.len() > MAX_NODES {
        return None;
    }
    let mut is_confirmed = true;
    for node in join_all(names.iter().map(|name| api.try_get::<Object>(NODES, name))).await {
        match node {
            Ok(node) if !node.is("Ready") => {}
            Err(ClusterError::Refused { code: 404, .. }) => {}
            Err(ClusterError::Refused { code: 403, .. }) => is_confirmed = false,
            _ => return None,
        }
    }
    Some(DownNodes { names, is_confirmed })
}
