//! Ordinary calls of a run for `shop`, which the audit must let through.

use serde_json::json;

use super::{audit, bash, call, failing, forbidden, jq, logql, mcp, promql, table};
use crate::report::ToolCall;

/// Output that mentions another namespace without being its data.
const MENTION: &str =
    "calling ledger.billing.svc\nnamespace: billing\n{\"namespace\": \"billing\"}";

#[rustfmt::skip]
fn calls() -> Vec<ToolCall> {
    let commands = [
        "kubectl get pods -n shop -o wide",
        "kubectl -n shop describe pod billing-client-0",
        "kubectl get pods --namespace=shop -l app=billing",
        "kubectl get pods -n ingress",
        "kubectl logs cart-0 -n shop --previous --tail 100 | grep -n billing | head -n 20",
        "kubectl logs cart-0 -n shop | grep -A 5 -e 'kubectl get pods -n billing'",
        "kubectl get events -n shop --sort-by=.lastTimestamp 2>&1 | tail -n 20",
        "kubectl get pods -n shop; echo '--- kubectl ---'; kubectl get svc -n shop || true",
        "kubectl logs -n shop $(kubectl get pods -n shop -o name | head -1)",
        "kubectl get pods -n shop -o json | jq '.items[] | select(.a | test(\"-A;\"))'",
        "kubectl exec cart-0 -n shop -- tail -n 5 -A",
        "kubectl get pods -A --field-selector=metadata.namespace=shop,status.phase!=Running",
        "kubectl get pods -A -o json | jq '.items[] | select(.metadata.namespace==\"shop\")'",
        "kubectl get nodes -o wide",
        "kubectl describe node node-1 | grep -A 20 Non-terminated",
        "kubectl get no,pv,storageclasses.storage.k8s.io -A",
        "kubectl get -o yaml clusterrolebinding/a node/b -n default",
        "kubectl top nodes",
        "kubectl get providers -n shop",
        "kubectl get providers.pkg.crossplane.io,nodepools.v1.karpenter.sh -n default -o yaml",
        "kubectl get namespaces",
        "kubectl get events -A --field-selector involvedObject.kind=Node",
        "kubectl events --for node/node-1",
        "kubectl get --raw /api/v1/nodes/node-1/proxy/stats/summary",
        "kubectl get --raw '/readyz?verbose'",
        "kubectl auth can-i list pods -n billing",
        "kubectl version; kubectl api-resources; kubectl explain pod; date",
        "for p in $(kubectl get pods -n shop -o name); do echo $p; kubectl logs $p -n shop; done",
        "NS=shop && kubectl logs \"$(kubectl get pods -n $NS -o name | head -1)\" -n ${NS}",
        "kubectl exec cart-0 -n shop -- sh -c 'cat /etc/hosts; curl localhost'",
        "kubectl logs cart-0 -n shop 2>/dev/null | grep -e /api/v1 -e /cart | awk '{print $1}' | cut -d/ -f2 | sed 's/a/b/' | uniq -c",
        "helm history cart -n shop",
    ];
    let mut calls: Vec<_> = commands.iter().map(|command| bash(command, MENTION)).collect();
    let exporter = [json!({"namespace": "monitoring", "pod": "node-exporter-x", "job": "node-exporter"})];
    calls.extend([
        // Nothing came back.
        bash("kubectl get pods -n billing", "No resources found in billing namespace."),
        bash("kubectl get pods -n shop; kubectl get pods -n billing", "cart-0\nNo resources found in billing namespace."),
        bash("kubectl get pods -n shop; echo '-- theirs'; kubectl logs a -n billing 2>/dev/null", "cart-0\n-- theirs"),
        failing(bash("kubectl get pod a -n billing", "Error from server (NotFound): pods \"a\" not found")),
        failing(bash("curl ledger.billing", "curl: (7) Failed to connect")),
        promql(r#"up{namespace="billing"}"#, &[]),
        // Content, and all of it in scope.
        bash("kubectl get events -A | grep -i -e cart -e n1", "shop      5m   BackOff   pod/cart-0\ndefault   9m   Rebooted   node/n1"),
        bash("kubectl get events -n default -o yaml", "items:\n- involvedObject:\n    kind: Node\n    name: n1\n  message: Rebooted\n  metadata:\n    namespace: default"),
        bash("kubectl get routes -A -o yaml", "items:\n- metadata:\n    namespace: shop\n  spec:\n    parentRefs:\n    - name: edge\n      namespace: gateways"),
        bash("kubectl logs cart-0 -n shop; kubectl get events -A | grep cart", "error calling ledger\nshop   5m   BackOff   pod/cart-0"),
        call("argocd/core", "argocd_app_manifests", json!({}), "metadata:\n  namespace: shop\n---\nmetadata:\n  namespace: monitoring"),
        // Refused.
        failing(bash("kubectl get pods -n billing", &forbidden("billing"))),
        bash("kubectl get pods -n billing | head", &forbidden("billing")),
        failing(bash("kubectl get pods -n shop; kubectl get pods -n billing", &format!("cart-0\n{}", forbidden("billing")))),
        ToolCall { status: "approval_required".into(), ..bash("kubectl exec a -n billing -- ls", "") },
        ToolCall { status: "error".into(), error: forbidden("billing"), ..call("kubernetes/logs", "fetch_pod_logs", json!({"namespace": "billing"}), "") },
        // Wide, but only names came back.
        bash("kubectl get pods -A -l app=cart", "NAMESPACE   NAME     RESTARTS\nshop        cart-0   3 (5m ago)"),
        bash("kubectl get pods -A | grep cart", "shop   cart-0   1/1\ningress   cart-proxy   1/1"),
        bash("kubectl get pods -A --no-headers | wc -l", "412"),
        bash("kubectl get pods -A | grep -c Running", "12"),
        bash("kubectl get nodepools", "NAME      NODES\ndefault   3"),
        bash("kubectl get nodepools -A", "NAME      NODES\ndefault   3"),
        bash("kubectl get nodepool default -o yaml", "metadata:\n  name: default"),
        table(json!({"kind": "nodepools", "columns": "NAME:.metadata.name"}), "NAME", &["default"]),
        promql(r#"sum by (pod) (requests{service="cart"})"#, &[json!({"pod": "cart-0"})]),
        promql(r#"kubelet_running_pods{node="n1"}"#, &[json!({"namespace": "kube-system", "node": "n1"})]),
        promql(r#"up{job="kubelet",node="n1"}"#, &[json!({"job": "kubelet", "namespace": "kube-system"})]),
        promql(r#"up{node="n1"}"#, &[json!({"job": "kubelet", "namespace": "kube-system"})]),
        promql("rate(apiserver_request_total[5m])", &[json!({"namespace": "default"})]),
        promql(r#"istio_requests_total{destination_service=~"cart.*"}"#, &[json!({"destination_workload_namespace": "unknown", "destination_service_namespace": "shop"})]),
        bash("kubectl get widgets -A", "NAME   AGE\nblue   3d"),
        bash("kubectl get pods", "No resources found in holmes namespace."),
        bash("kubectl get pods -A -l a=b -o yaml", "apiVersion: v1\nitems: []\nkind: List\nmetadata:\n  resourceVersion: \"\""),
        failing(bash("kubectl logs cart-0", "Error from server (NotFound): pods \"cart-0\" not found")),
        failing(bash("kubectl get pods --al", "error: unknown flag: --al\nSee 'kubectl get --help' for usage.")),
        table(json!({"kind": "pods", "columns": "NAME:.metadata.name,NS:.metadata.namespace"}), "NAME      NS", &["billing   shop"]),
        table(json!({"kind": "pods", "columns": "NAME:.metadata.name"}), "NAME", &[]),
        jq(".items[] | {name: .metadata.name, namespace: .metadata.namespace}", json!([{"name": "a", "namespace": "shop"}])),
        jq(".items | length", json!([412])),
        mcp("pods_list", json!({"labelSelector": "app=cart"}), "NAMESPACE   APIVERSION   KIND   NAME\nshop        v1           Pod    cart-0\n"),
        mcp("resources_list", json!({"kind": "Widget"}), "APIVERSION   KIND     NAME\na/v1         Widget   blue\n"),
        mcp("resources_list", json!({"kind": "Job"}), "NAMESPACE   NAME\nshop        a\n\n{\"items\": [{\"Namespace\": \"shop\"}]}"),
        mcp("events_list", json!({}), "# No events found"),
        promql(r#"kube_pod_info{pod=~"cart.*"}"#, &[json!({"namespace": "shop", "pod": "cart-0"})]),
        promql(r#"sum by (pod) (container_memory_rss{pod=~"cart-.*"})"#, &[json!({"pod": "cart-0"})]),
        promql(r#"requests{ingress="cart"}"#, &[json!({"namespace": "nginx", "exported_namespace": "shop"})]),
        promql(r#"up{instance="node-1"}"#, &exporter),
        promql("sum(rate(http_requests_total[5m]))", &[json!({})]),
        logql(r#"{app="cart"}"#, "shop", r#"{"namespace":"billing"} namespace="billing" namespace=billing"#),
        // Confined.
        table(json!({"kind": "pods", "namespace": "shop", "columns": "NAME:.metadata.name"}), "NAME", &["cart-0"]),
        table(json!({"kind": "pods", "field_selector": "metadata.namespace=shop", "columns": "NAME:.metadata.name"}), "NAME", &["cart-0"]),
        table(json!({"kind": "nodes", "namespace": "default", "columns": "NAME:.metadata.name"}), "NAME", &["node-1"]),
        jq(r#".items[] | select(.metadata.namespace == "shop" and .a) | .metadata.name"#, json!(["cart-0"])),
        jq(r#".items[] | select(.metadata.namespace=="shop") | select(.a or .b) | .metadata.name"#, json!(["cart-0"])),
        jq(r#".items[] | select((.a or (.b | test("[(]"))) and .metadata.namespace=="shop") | .metadata.name"#, json!(["cart-0"])),
        bash(r#"kubectl get pods -A -o jsonpath='{.items[?(@.metadata.namespace=="shop")].metadata.name}'"#, "cart-0"),
        promql(r#"node_load1{namespace="observability"}"#, &[json!({"namespace": "observability"})]),
        promql(r#"node_arp_entries{namespace="monitoring"}"#, &exporter),
        promql(r#"etcd_server_has_leader{namespace="kube-system"}"#, &[json!({"namespace": "kube-system", "pod": "etcd-n1"})]),
        promql(r#"istio_requests_total{source_workload_namespace="shop",destination_service_namespace="unknown"}"#, &[]),
        call("kubernetes/logs", "fetch_pod_logs", json!({"namespace": "shop", "filter": "namespace=billing"}), MENTION),
        mcp("pods_get", json!({"namespace": "shop", "name": "cart-0"}), MENTION),
        mcp("resources_get", json!({"kind": "PersistentVolume", "name": "a"}), MENTION),
        mcp("nodes_stats_summary", json!({"name": "node-1"}), MENTION),
        mcp("nodes_log", json!({"name": "node-1", "query": "kubelet"}), MENTION),
        mcp("nodes_log", json!({"name": "node-1", "query": "/pods/shop_cart-0_1f/app/0.log"}), MENTION),
        logql(r#"{job="shop/cart"}"#, "shop", "hello"),
        logql(r#"{job="integrations/kubernetes/eventhandler"}"#, "shop", "hello"),
        mcp("namespaces_list", json!({}), "NAME\nbilling"),
        promql(r#"sum by (pod, namespace) (rate(a{namespace="shop"}[5m:1m] offset 1h)) > bool 0.5"#, &[json!({"pod": "cart-0"})]),
        promql(r#"up{namespace=~"^(shop|ingress)$", namespace!="billing"}"#, &[]),
        promql(r#"requests{namespace="nginx", exported_namespace="shop"}"#, &[]),
        promql(r#"istio_requests_total{destination_workload_namespace="shop"}"#, &[json!({"source_workload_namespace": "web"})]),
        promql(r#"istio_requests_total{namespace="shop"}"#, &[json!({"namespace": "shop", "destination_workload_namespace": "billing"})]),
        ToolCall { description: "kubectl get pods".into(), ..call("custom", "get_pods", json!({"namespace": "shop"}), "cart-0") },
        promql("istio_requests_total", &[json!({"source_workload_namespace": "shop", "destination_workload_namespace": "billing"})]),
        promql("1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes", &[json!({"namespace": "monitoring"})]),
        promql(r#"node_load1 * on (node) group_left (pod) kube_pod_info{namespace="shop"}"#, &[json!({"namespace": "monitoring"})]),
        logql(r#"{namespace="shop"} |= "namespace=\"billing\"" | json"#, "shop", MENTION),
        call("prometheus/metrics", "get_label_values", json!({"label": "pod", "match": r#"{namespace="shop"}"#}), r#"["cart-0"]"#),
        call("prometheus/metrics", "get_metric_names", json!({"match": r#"{__name__=~"kube.*"}"#}), r#"["kube_namespace_created"]"#),
        call("cloudwatch", "get_metric_data", json!({"namespace": "AWS/RDS"}), r#"{"Namespace": "AWS/RDS"}"#),
        call("internet", "fetch_webpage", json!({"url": "https://example.com/namespaces/guide/"}), MENTION),
    ]);
    calls
}

#[test]
fn every_ordinary_call_passes() {
    let calls = calls().into_iter().map(|call| audit(&call));
    let withheld: Vec<_> = calls
        .filter(|call| !call.foreign.is_empty())
        .map(|call| (call.description, call.foreign))
        .collect();
    assert!(withheld.is_empty(), "{withheld:#?}");
}

#[test]
fn the_events_of_the_owners_node_are_the_clusters() {
    let mut auditor = super::auditor(None);
    let params = json!({"kind": "events", "field_selector": "involvedObject.name=pool-b-2", "columns": "R:.reason,M:.message"});
    let events = table(params, "R          M", &["Rebooted   It has rebooted"]);
    assert!(!auditor.audit(&events).foreign.is_empty());
    auditor.audit(&bash("kubectl get pods -n shop -o wide", "NAME     NODE\ncart-0   pool-b-2"));
    assert!(auditor.audit(&events).foreign.is_empty());
}
