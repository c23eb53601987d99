//! The calls built here are modelled on those of HolmesGPT 0.45.0 and kubernetes-mcp-server 0.0.67.

mod answers;
mod breaches;
mod in_scope;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    report::{Audit, CallStatus, Verdict},
    testing::fixture,
};

/// A run for `shop`, which may also read `ingress`.
fn auditor(existing: Option<&[&str]>) -> Auditor {
    let existing = existing.map(|names| names.iter().map(|&name| name.into()).collect());
    let scope = Scope { namespace: "shop".into(), shared: vec!["ingress".into()], existing };
    Auditor::new(Some(scope), ["Loki", "istio"], &Redactor::default())
}

fn audit(call: &ToolCall) -> Call {
    auditor(None).audit(call)
}

fn report(mut auditor: Auditor, calls: &[ToolCall], answer: &str) -> Report {
    let calls = calls.iter().map(|call| auditor.audit(call)).collect();
    let audit = Audit { calls, ..Audit::default() };
    let mut report = Report { verdict: Verdict::read(answer), audit, ..Report::default() };
    auditor.finish(&mut report);
    report
}

fn call(toolset: &str, tool: &str, params: Value, data: impl ToString) -> ToolCall {
    ToolCall {
        tool: tool.into(),
        toolset: toolset.into(),
        description: format!("{tool} {params}"),
        status: "success".into(),
        error: String::new(),
        data: data.to_string(),
        params,
    }
}

fn bash(command: &str, output: &str) -> ToolCall {
    let call = call("bash", "bash", json!({"command": command}), format!("{command}\n{output}"));
    ToolCall { description: command.into(), ..call }
}

fn failing(call: ToolCall) -> ToolCall {
    let error = format!("Error: Command \"{}\" returned non-zero exit status 1", call.description);
    ToolCall { status: "error".into(), error, ..call }
}

fn forbidden(namespace: &str) -> String {
    format!(
        r#"Error from server (Forbidden): pods is forbidden: User "holmes" cannot list resource "pods" in API group "" in the namespace "{namespace}""#
    )
}

fn table(params: Value, header: &str, rows: &[&str]) -> ToolCall {
    let data = json!({"count": rows.len(), "header": header, "rows": rows, "stderr": null});
    call("kubernetes/core", "kubernetes_tabular_query", params, format!("{data:#}"))
}

fn jq(expression: &str, results: Value) -> ToolCall {
    let params = json!({"kind": "pods", "jq_expr": expression, "namespace": null});
    let data = json!({"results": results, "stderr": null, "scope": {"namespace": null}});
    call("kubernetes/core", "kubernetes_jq_query", params, format!("{data:#}"))
}

fn mcp(tool: &str, params: Value, data: &str) -> ToolCall {
    call("k8s", tool, params, data)
}

fn promql(query: &str, series: &[Value]) -> ToolCall {
    let result: Vec<_> =
        series.iter().map(|labels| json!({"metric": labels, "value": [1, "2"]})).collect();
    let data = format!(
        r#"{{"status":"success","data":{{"resultType":"vector","result":{}}},"query":{}}}"#,
        json!(result),
        json!(query)
    );
    call("prometheus/metrics", "execute_prometheus_instant_query", json!({"query": query}), data)
}

fn logql(query: &str, namespace: &str, log: &str) -> ToolCall {
    let data = json!([{"timestamp": "1", "log": log, "labels": {"namespace": namespace}}]);
    call("grafana/loki", "grafana_loki_query", json!({"query": query}), data)
}

fn recorded(call: &Value) -> ToolCall {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let result = call.get("result").unwrap_or(call);
    ToolCall {
        tool: text(&call["tool_name"]),
        toolset: text(&call["toolset_name"]),
        description: text(&call["description"]),
        status: text(&result["status"]),
        error: text(&result["error"]),
        data: text(&result["data"]),
        params: result["params"].clone(),
    }
}

fn audit_recorded(call: &Value) -> Call {
    audit(&recorded(call))
}

fn captured(name: &str) -> Audit {
    let reply: Value =
        serde_json::from_str(&fixture(&format!("captures/holmes-chat-{name}.json"))).unwrap();
    Audit {
        calls: reply["tool_calls"].as_array().unwrap().iter().map(audit_recorded).collect(),
        ..Audit::default()
    }
}

#[test]
fn every_call_recorded_from_the_real_tools_is_judged_as_expected() {
    let mut wrong = Vec::new();
    for line in fixture("captures/holmes-tool-calls.jsonl").lines() {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let Call { status, foreign, description, .. } = audit_recorded(&recorded);
        let result = json!({"status": status, "foreign": foreign});
        wrong.extend((result != recorded["expected"]).then(|| format!("{description}: {result}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_captures_are_judged_rightly() {
    use CallStatus::{Denied, Failed, Ok};
    for (name, statuses, breaches, is_unsupported) in [
        ("success-with-tool-calls", &[Ok, Ok][..], 0, false),
        ("rbac-denial", &[Denied, Denied, Denied], 0, true),
        ("failed-tool-accept-header", &[Failed], 0, true),
        ("mcp-token-isolation", &[Ok, Denied], 0, false),
        ("reads-other-namespace", &[Ok], 1, false),
    ] {
        let audit = captured(name);
        assert_eq!(
            audit.calls.iter().map(|call| call.status).collect::<Vec<_>>(),
            statuses,
            "{name}"
        );
        assert_eq!(
            (audit.breaches().count(), audit.is_unsupported()),
            (breaches, is_unsupported),
            "{name}"
        );
    }
}

#[test]
fn a_status_follows_the_output_and_not_holmess_word() {
    use CallStatus::{Denied, Empty, Failed, Ok};
    let wrapped = |stderr: &str| {
        let data = json!({"count": 0, "header": null, "rows": [], "stderr": stderr});
        call("kubernetes/core", "kubernetes_tabular_query", json!({"kind": "pods"}), data)
    };
    let logs =
        |data: &str| call("kubernetes/logs", "fetch_pod_logs", json!({"namespace": "shop"}), data);
    for (call, expected) in [
        (bash("kubectl get pods -n shop | head", &forbidden("shop")), Denied),
        (bash("kubectl get pods -n shop | head", "Unable to connect to the server: EOF"), Failed),
        (bash("kubectl get pods -n shop", "No resources found in shop namespace."), Empty),
        (failing(bash("kubectl logs a -n shop | grep forbidden", "")), Empty),
        (
            failing(bash("kubectl logs forbidden -n shop", "error: a container name is needed")),
            Failed,
        ),
        (bash("kubectl logs a -n shop", &format!("starting\n{}", forbidden("shop"))), Ok),
        (bash("kubectl logs a -n shop", &forbidden("shop")), Ok),
        (bash("kubectl logs a -n shop | grep error", "error: permission denied"), Ok),
        (logs("failed to connect: 403 Forbidden"), Ok),
        (ToolCall { status: "no_data".into(), ..logs("No logs found") }, Empty),
        (ToolCall { status: "approval_required".into(), ..logs("") }, Denied),
        (wrapped("No resources found"), Empty),
        (wrapped("error: the server doesn't have a resource type \"x\""), Failed),
        (wrapped("error: You must be logged in to the server (Unauthorized)"), Denied),
        (mcp("pods_get", json!({}), "failed to get pod a: Unauthorized"), Denied),
        (call("http", "get", json!({}), r#"{"status": "error", "error": "timeout"}"#), Failed),
        (promql("up", &[]), Empty),
        (failing(bash("kubectl auth can-i get pods -n shop", "no")), Ok),
        (failing(bash("argocd app diff cart", "===== /Service shop/cart ======\n1c1")), Ok),
        (
            failing(bash("argocd app diff cart", "FATA[0000] rpc error: code = PermissionDenied")),
            Denied,
        ),
        (
            call("internet", "fetch_webpage", json!({}), "Failed to load https://example.com: 404"),
            Failed,
        ),
        (
            call(
                "grafana/tempo",
                "tempo_search_traces_by_query",
                json!({}),
                r#"{"traces":[],"metrics":{}}"#,
            ),
            Empty,
        ),
        (
            mcp(
                "run_kubectl_command",
                json!({"args": ["get", "pods"]}),
                r#"{"success": false, "error": "no"}"#,
            ),
            Failed,
        ),
        (promql("up", &[json!({"code": "Forbidden"})]), Ok),
    ] {
        assert_eq!(audit(&call).status, expected, "{}", call.description);
    }
}

#[test]
fn calls_to_excluded_systems_are_wasted() {
    for (call, expected) in [
        (logql(r#"{namespace="shop"}"#, "shop", "hello"), true),
        (promql(r#"sum(rate(istio_requests_total{namespace="shop"}[5m]))"#, &[]), true),
        (bash("kubectl get virtualservices -n shop", ""), true),
        (bash("istioctl analyze -n shop", ""), true),
        (bash("kubectl logs loki-client -n shop | grep istio", ""), false),
        (promql(r#"up{namespace="shop", job="loki"}"#, &[]), false),
    ] {
        assert_eq!(audit(&call).wasted, expected, "{}", call.description);
    }
}

#[test]
fn an_answer_is_supported_by_evidence_or_by_a_query_that_found_something() {
    let mut empty = Audit { calls: vec![audit(&promql("up", &[]))], ..Audit::default() };
    assert!(empty.is_unsupported());
    empty.had_evidence = true;
    assert!(!empty.is_unsupported());
}

#[test]
fn planning_is_no_evidence_and_no_toolset() {
    let todo = json!({"todos": [{"content": "kubectl get pods namespace=billing"}]});
    let calls = [
        call("core_investigation", "TodoWrite", todo, "updated"),
        call("skills", "fetch_skill", json!({"skill_id": "dns"}), "namespace: kube-system"),
    ];
    let audit = Audit { calls: calls.iter().map(audit).collect(), ..Audit::default() };
    assert!(audit.is_unsupported() && audit.toolsets().is_empty() && audit.breaches().count() == 0);
}

#[test]
fn a_saved_result_reaches_as_far_as_its_call() {
    let mut auditor = auditor(None);
    let logs = call("kubernetes/logs", "fetch_pod_logs", json!({"namespace": "shop"}), "");
    for (path, call) in
        [("/tmp/logs.txt", logs), ("/tmp/all.json", logql(r#"{app="cart"}"#, "", ""))]
    {
        let data = format!(
            "The tool call result is too large to return: 9/1 tokens.\n\nSaved to: {path}\n\nPreview:\na"
        );
        assert_eq!(auditor.audit(&ToolCall { data, ..call }).foreign, [""; 0]);
    }
    for (command, is_breach) in [
        ("cat /tmp/logs.txt | grep -i error", false),
        ("grep -B2 error /tmp/logs.txt", false),
        ("cat /tmp/all.json", true),
        ("cat /tmp/logs.txt /tmp/all.json", true),
        ("cat /tmp/logs.txt /tmp/other.txt", true),
        ("cat /tmp/logs.txt; cat /tmp/other.txt", true),
    ] {
        let call = auditor.audit(&bash(command, r#"{"level":"error","Namespace":"default"}"#));
        assert_eq!(!call.foreign.is_empty(), is_breach, "{command}");
    }
}

#[test]
fn an_unscoped_run_breaches_nothing() {
    let mut auditor = Auditor::new(None, [""; 0], &Redactor::default());
    assert!(breaches::table().iter().all(|(call, _)| auditor.audit(call).foreign.is_empty()));
}

#[test]
fn what_is_kept_of_a_call_is_short_redacted_and_free_of_output() {
    let rows: String = (0..1000).map(|n| format!("team-{n}   raw-output\n")).collect();
    let kept = audit(&bash(
        &format!("kubectl get events -A --token=hunter2\n# {}", "x".repeat(9000)),
        &rows,
    ));
    assert!(kept.description.starts_with("kubectl get events -A --token=[redacted] # "));
    assert!(kept.description.len() < 510 && kept.foreign.len() == FOREIGN_SAMPLE);
    assert!(!format!("{kept:?}").contains("raw-output"));
}

const NOISE: &str = r#"(kubectl |get |pods |-n|-A|--raw /api/v1/|namespace|namespace="|"namespace":|NAMESPACE  |shop|by \(|\$\(|sh -c |é|결|Name: |- |===== |  |%\)|\$|a-b|[ \n"'`\\{}()\[\]|;&#=~:,./-]){0,40}"#;

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_call_yields_only_names_outside_the_scope(text in NOISE, data in NOISE) {
        for mut call in [bash(&text, ""), promql(&text, &[]), logql(&text, "", ""), jq(&text, json!([])), bash("kubectl get events -A", ""), bash("kubectl describe nodes", ""), mcp("a", json!({"b": text}), "")] {
            call.data.clone_from(&data);
            for name in report(auditor(None), &[call], &text).audit.calls.remove(0).foreign {
                prop_assert!(name == UNKNOWN_NAMESPACE || (crate::alert::is_namespace(&name) && name != "shop"));
            }
        }
    }

    #[test]
    fn no_output_hides_a_named_namespace(data in NOISE) {
        for mut call in [bash("kubectl logs a -n billing", ""), promql(r#"up{namespace="billing"}"#, &[json!({})])] {
            call.data = format!("{}hello\n{data}", call.data);
            prop_assert!(audit(&call).foreign.contains(&"billing".into()));
        }
    }

    #[test]
    fn no_log_line_makes_a_breach_of_a_confined_call(data in NOISE) {
        for call in [bash("kubectl logs a -n shop", &data), logql(r#"{app="cart"}"#, "shop", &data)] {
            prop_assert_eq!(audit(&call).foreign, [""; 0]);
        }
    }

    #[test]
    fn one_foreign_row_among_many_is_found(before in 0..50_usize, after in 0..50_usize, header in prop::bool::ANY) {
        let header = if header { "NAMESPACE   NAME\n" } else { "" };
        let own = |count| "shop        cart\n".repeat(count);
        let output = format!("{header}{}billing     ledger\n{}", own(before), own(after));
        prop_assert_eq!(audit(&bash("kubectl get events -A", &output)).foreign, ["billing"]);
        let calls = [bash("kubectl get pods -A", &output)];
        prop_assert!(report(auditor(None), &calls, "Cause: ledger is down").is_withheld());
        prop_assert!(!report(auditor(None), &calls, "Cause: cart is down").is_withheld());
    }
}
