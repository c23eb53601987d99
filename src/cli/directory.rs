//! Fills the directory with what the config asks of the cluster: its namespaces, their teams, their own settings.

use std::{sync::Arc, time::Duration};

use super::output::say;
use crate::{
    cluster::Cluster,
    config::Config,
    pipeline::{Relay, Settings},
    policy::Wanted,
};

/// How soon a reload that asks for something else takes effect.
const POLL: Duration = Duration::from_millis(100);

/// For a command. What cannot be read is left out, with a warning.
pub async fn read(config: &Config, settings: &Settings) {
    let wanted = settings.policy.wanted();
    if wanted == Wanted::default() && config.dedup.owner_labels.is_empty() {
        return;
    }
    let read = async { Cluster::connect().await?.read_directory(&config.directory, &wanted).await };
    if let Err(error) = read.await
        && wanted != Wanted::default()
    {
        say(&format!("The namespaces' labels and ConfigMaps are left out: {error}"));
    }
}

/// For `serve`, until it is dropped.
pub async fn follow(relay: Arc<Relay>) {
    let cluster = relay.cluster.wait().await;
    let directory = relay.settings().policy.directory.clone();
    let wanted_now = || relay.settings().policy.wanted();
    loop {
        let wanted = wanted_now();
        let changed = async {
            while wanted_now() == wanted {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            () = cluster.follow_directory(&directory, &wanted) => {}
            () = changed => {}
        }
    }
}
