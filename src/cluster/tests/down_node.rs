use serde_json::{Value, json};

use super::{
    cluster,
    objects::{observe, observe_all, pod, serve, subject},
    respond,
};
use crate::alert::Subject;

/// Pod `db-N` is on the N-th of `nodes`. Node `well` is Ready and `dead` is not.
fn placed(nodes: &[&str]) -> Vec<Value> {
    let node = |name, ready| {
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        json!({"kind": "Node", "metadata": {"name": name}, "status": status})
    };
    let pods =
        nodes.iter().enumerate().map(|(n, at)| pod(&format!("db-{n}"), "StatefulSet db", at));
    pods.chain([node("well", "True"), node("dead", "Unknown")]).collect()
}

/// The subject of alerts on the first `count` pods.
fn alerts_on(count: usize) -> Subject {
    let mut first = subject("pod", "db-0");
    (1..count).for_each(|n| first.absorb(subject("pod", &format!("db-{n}"))));
    first
}

async fn down_node(nodes: &[&str], subject: Subject) -> Option<String> {
    let objects = placed(nodes);
    observe(&cluster(move |asked| serve(&objects, asked)).0, subject)
        .await
        .down_nodes
        .map(|it| it.names.join(","))
}

#[tokio::test]
async fn the_pods_that_alerts_name_decide_and_their_siblings_do_not() {
    for count in [1, 5, 6, 20] {
        let nodes = [vec!["dead"; count], vec!["well"]].concat();
        assert_eq!(down_node(&nodes, alerts_on(count)).await.as_deref(), Some("dead"), "{count}");
        assert_eq!(down_node(&nodes, alerts_on(count + 1)).await, None, "{count}");
    }
}

#[tokio::test]
async fn past_the_sample_or_without_pod_names_every_pod_of_the_workload_counts() {
    let mut nodes = vec!["dead"; 300];
    for subject in [alerts_on(30), subject("statefulset", "db")] {
        nodes[299] = "dead";
        assert_eq!(down_node(&nodes, subject.clone()).await.as_deref(), Some("dead"));
        nodes[299] = "well";
        assert_eq!(down_node(&nodes, subject).await, None);
    }
}

#[tokio::test]
async fn a_ready_node_or_a_pod_that_is_gone_or_unplaced_gives_no_node() {
    assert_eq!(down_node(&["well"], alerts_on(1)).await, None);
    assert_eq!(down_node(&["dead"], alerts_on(2)).await, None);
    assert_eq!(down_node(&["dead"], subject("pod", "db-7")).await, None);
    assert_eq!(down_node(&["dead", ""], subject("statefulset", "db")).await, None);
    assert_eq!(down_node(&[], subject("statefulset", "db")).await, None);
}

#[tokio::test]
async fn a_node_that_may_not_be_read_is_named_unconfirmed_and_an_error_is_not_trusted() {
    for (failing, status, is_confirmed) in [
        ("/nodes/", 404, Some(true)),
        ("/nodes/", 403, Some(false)),
        ("/nodes/", 500, None),
        ("/pods", 500, None),
    ] {
        let objects = placed(&["dead"; 3]);
        let (cluster, _) = cluster(move |asked| {
            if asked.path.contains(failing) {
                respond(status, "no")
            } else {
                serve(&objects, asked)
            }
        });
        let observed = observe(&cluster, subject("statefulset", "db")).await;
        assert_eq!(observed.down_nodes.map(|it| it.is_confirmed), is_confirmed, "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_node_is_found_although_its_logs_never_come() {
    let mut objects = placed(&["dead"; 40]);
    let running = json!({"containerStatuses": [{"name": "db", "state": {"running": {}}}]});
    objects[..40].iter_mut().for_each(|pod| pod["status"] = running.clone());
    let (cluster, _) =
        cluster(move |asked| serve(&objects, asked).filter(|_| !asked.path.ends_with("/log")));
    let subjects: Vec<_> = (0..40).map(|n| subject("pod", &format!("db-{n}"))).collect();
    for observed in observe_all(&cluster, &subjects).await {
        assert_eq!(observed.down_nodes.unwrap().names, ["dead"]);
        assert_eq!(observed.facts.not_read, ["logs (too slow)"]);
    }
}
