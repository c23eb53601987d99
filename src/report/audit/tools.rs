//! The tools that the audit knows, each with the reader of its parameters. They are those of HolmesGPT 0.45, of its
//! earlier releases, of kubernetes-mcp-server and of Holmes's remediation server.

use serde_json::Value;

use super::{
    command, jq, keys, kubectl,
    params::{expression, kind, namespace, selection, text},
    query,
    request::{Bare, Content, Objects, Reach, Read, Request, custom_columns, leading_namespace},
    saved::SavedFiles,
    shell::program,
};
use crate::report::ToolCall;

type Reader = fn(&ToolCall, &SavedFiles) -> Request;

#[rustfmt::skip]
const TOOLS: &[(Reader, &str)] = &[
    (|_, _| Read::default().into(), "TodoWrite fetch_skill fetch_runbook get_current_time"),
    (shell, "bash run_bash_command"),
    (kubectl_arguments, "kubectl run_kubectl_command run_preapproved_kubectl_command"),
    (query_objects, "kubernetes_jq_query kubernetes_tabular_query kubernetes_count"),
    (|call, _| objects(call, kind(call), None, jq::shows_content(expression(call))), "openshift_jq_query"),
    (
        |call, _| objects(call, kind(call), namespace(call), true),
        "kubectl_describe kubectl_get_yaml oc_describe oc_get_yaml oc_route_describe resources_get pods_get helm_values
         helm_status helm_manifest helm_hooks helm_chart helm_notes helm_history crossplane_get_claim vela_app_status
         vela_app_show vela_workflow_status",
    ),
    (
        |call, _| objects(call, kind(call), namespace(call), false),
        "kubectl_get_by_name kubectl_get_by_kind_in_namespace kubectl_get_all kubectl_lineage_children kubectl_lineage_parents
         kubectl_memory_requests_namespace oc_get_by_name oc_get_by_kind_in_namespace oc_routes oc_imagestreams
         oc_deploymentconfigs oc_buildconfigs oc_builds oc_serviceaccounts oc_rolebindings resources_list
         pods_list_in_namespace pods_top vela_app_list vela_top",
    ),
    (
        all_namespaces,
        "kubectl_get_by_kind_in_cluster kubectl_find_resource kubectl_top_pods kubectl_memory_requests_all_namespaces
         oc_get_by_kind_in_cluster oc_find_resource oc_top_pods pods_list",
    ),
    (helm_list, "helm_list"),
    (events, "kubectl_events oc_events events_list"),
    (
        |call, _| Read::logs(namespace(call)).into(),
        "fetch_pod_logs kubectl_logs kubectl_logs_grep kubectl_logs_all_containers kubectl_logs_all_containers_grep
         kubectl_container_logs kubectl_previous_logs kubectl_previous_logs_all_containers kubectl_container_previous_logs
         oc_logs oc_logs_grep oc_logs_all_containers oc_logs_all_containers_grep oc_container_logs oc_previous_logs
         oc_previous_logs_all_containers oc_container_previous_logs oc_build_logs pods_log vela_logs
         vela_workflow_logs",
    ),
    (
        |call, _| Request { is_wrapped: true, ..Read::in_pod(namespace(call), &call.params["command"].to_string()).into() },
        "pods_exec read_file_from_container run_preapproved_diagnostic_image",
    ),
    (|call, _| objects(call, Some("namespaces"), None, false), "namespaces_list projects_list oc_projects"),
    (node_log, "nodes_log"),
    (
        |_, _| Read::from(Reach::Cluster).into(),
        "kubectl_top_nodes oc_top_nodes nodes_top nodes_stats_summary check_node_status describe_node
         check_node_resource_usage configuration_view configuration_contexts_list oc_scc oc_scc_describe
         oc_clusterrolebindings oc_project_current oc_policy_can_i argocd_cluster_list cilium_status cilium_version
         hubble_status hubble_list_nodes list_kafka_clusters list_brokers list_configured_clusters
         elasticsearch_cluster_health elasticsearch_nodes_stats",
    ),
    (|_, _| Read { bare: Bare::Names, ..Reach::Cluster.into() }.into(), "list_prometheus_rules"),
    (
        |_, _| Read::from(Reach::Document).into(),
        "fetch_notion_webpage fetch_slab_document tcp_check get_metric_names get_metric_metadata get_all_labels
         list_available_metrics list_active_datadog_metrics get_datadog_metric_metadata tempo_search_tag_names
         victorialogs_field_names opensearch_ppl_query_assist",
    ),
    (web_page, "fetch_webpage"),
    (metrics, "execute_prometheus_instant_query execute_prometheus_range_query get_series get_label_values"),
    (
        logs,
        "grafana_loki_query fetch_datadog_logs elasticsearch_search coralogix_execute_dataprime_query victorialogs_query
         newrelic_execute_nrql_query",
    ),
    (
        |call, _| Request { answers_with_1: call.tool.ends_with("diff"), ..kubectl::application().into() },
        "argocd_app_get argocd_app_diff argocd_app_manifests argocd_app_manifest_source_revision",
    ),
    // Its `namespace` is Argo CD's own.
    (|_, _| Read::from(Reach::Anyone).into(), "argocd_app_history"),
    (
        |call, _| in_passing(call).into(),
        "argocd_app_list argocd_app_resources argocd_repo_list argocd_proj_list argocd_proj_get get_prometheus_target
         tempo_search_traces_by_query tempo_search_traces_by_tags tempo_query_trace_by_id tempo_search_tag_values
         tempo_fetch_traces_comparative_sample tempo_query_metrics_instant tempo_query_metrics_range fetch_tempo_traces
         fetch_tempo_trace_by_id fetch_datadog_spans aggregate_datadog_spans query_datadog_metrics list_datadog_metric_tags
         victorialogs_streams victorialogs_field_values victorialogs_hits elasticsearch_cat elasticsearch_list_indices
         elasticsearch_mappings elasticsearch_index_stats grafana_search_dashboards grafana_get_dashboard_by_uid
         list_kafka_consumers describe_consumer_group list_topics describe_topic find_consumer_groups_by_topic
         fetch_finding_by_id fetch_configuration_changes_metadata hubble_observe hubble_observe_namespace hubble_observe_pod
         hubble_observe_drops hubble_observe_dns hubble_observe_http hubble_observe_from_pod hubble_observe_to_pod
         get_rabbitmq_cluster_status",
    ),
];

pub(super) fn request(call: &ToolCall, saved: &SavedFiles) -> Request {
    // Holmes puts the server's name before that of an MCP tool which two servers have.
    let name = call.tool.rsplit("__").next().unwrap_or_default();
    let known = TOOLS.iter().find(|(_, names)| names.split_ascii_whitespace().any(|it| it == name));
    known.map_or_else(|| unknown(call, saved), |(reader, _)| reader(call, saved))
}

/// What its parameters or its command line name still counts, but nothing that it returns is taken as the owner's.
fn unknown(call: &ToolCall, saved: &SavedFiles) -> Request {
    let is_readable =
        |line: &&str| line.split(' ').next().is_some_and(|it| kubectl::knows(program(it)));
    // Holmes describes a call of a custom shell tool by its command line.
    let line = text(call, &["command", "cmd"]).or(Some(&*call.description)).filter(is_readable);
    let mut request =
        line.map_or_else(|| Read::default().into(), |it| command::read(it, namespace(call), saved));
    for (_, read) in &mut request.reads {
        let mut passing = in_passing(call);
        passing.named.extend(std::mem::take(&mut read.named));
        passing.layout.columns = std::mem::take(&mut read.layout.columns);
        passing.layout.may_echo = true;
        // A description need not be the whole command.
        *read = Read { content: read.content.min(Content::Labelled), ..passing };
    }
    Request { is_unknown: true, ..request }
}

fn in_passing(call: &ToolCall) -> Read {
    Read { named: selection(call, false).named, ..Reach::Anyone.into() }
}

fn shell(call: &ToolCall, saved: &SavedFiles) -> Request {
    match text(call, &["command"]) {
        Some(line) => command::read(line, None, saved),
        None => Read::unreadable().into(),
    }
}

fn kubectl_arguments(call: &ToolCall, saved: &SavedFiles) -> Request {
    let line = match call.params.get("args").or(call.params.get("command")) {
        Some(Value::Array(words)) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        Some(Value::String(line)) => Some(line.clone()),
        _ => None,
    };
    let Some(line) = line else { return Read::unreadable().into() };
    let line = format!("kubectl {}", line.strip_prefix("kubectl ").unwrap_or(&line));
    Request { is_wrapped: true, ..command::read(&line, namespace(call), saved) }
}

fn objects(
    call: &ToolCall,
    kind: Option<&str>,
    namespace: Option<&str>,
    shows_content: bool,
) -> Request {
    let group = text(call, &["apiVersion"]).and_then(|it| Some(it.split_once('/')?.0));
    let kinds = kind.into_iter().flat_map(|kinds| kinds.split(','));
    let kinds: Vec<_> = kinds.map(|kind| format!("{kind}.{}", group.unwrap_or_default())).collect();
    let is_everywhere =
        ["all_namespaces", "allNamespaces"].iter().any(|key| call.params[key] == true);
    let objects = Objects {
        kinds: kinds.iter().map(String::as_str).collect(),
        namespace: namespace.filter(|_| !is_everywhere),
        field_selector: text(call, &["field_selector", "fieldSelector"]).unwrap_or_default(),
        expression: expression(call),
        columns: text(call, &["columns"]).map(custom_columns).unwrap_or_default(),
        shows_content,
        is_unfiltered: kind.is_some() && text(call, &["jq_expr", "columns"]).is_none(),
    };
    let systems = ["kubernetes"].into_iter().chain(kind).map(Into::into).collect();
    Request { systems, ..objects.read().into() }
}

fn query_objects(call: &ToolCall, _: &SavedFiles) -> Request {
    let shows_content = jq::shows_content(text(call, &["jq_expr", "columns"]).unwrap_or_default());
    Request { is_wrapped: true, ..objects(call, kind(call), namespace(call), shows_content) }
}

/// These read all namespaces even when they are given one.
fn all_namespaces(call: &ToolCall, _: &SavedFiles) -> Request {
    let objects = Objects {
        kinds: kind(call).into_iter().flat_map(|kinds| kinds.split(',')).collect(),
        columns: leading_namespace(),
        ..Objects::default()
    };
    objects.read().into()
}

/// Holmes's takes no namespace, and kubernetes-mcp-server's does.
fn helm_list(call: &ToolCall, _: &SavedFiles) -> Request {
    Read { bare: Bare::Names, ..in_passing(call) }.into()
}

fn events(call: &ToolCall, _: &SavedFiles) -> Request {
    let about = text(call, &["resource_type"]).map(|kind| format!("involvedObject.kind={kind}"));
    let objects = Objects {
        kinds: vec!["events"],
        namespace: namespace(call),
        field_selector: about.as_deref().or(text(call, &["fieldSelector"])).unwrap_or_default(),
        ..Objects::default()
    };
    objects.read().into()
}

/// A node keeps each pod's log under `pods/NAMESPACE_POD_UID` and `containers/POD_NAMESPACE_NAME`.
fn node_log(call: &ToolCall, _: &SavedFiles) -> Request {
    let path = text(call, &["query"]).unwrap_or_default();
    let folder = path.split_once("pods/").and_then(|(_, rest)| rest.split_once('_'));
    let link = path.split_once("containers/").and_then(|(_, rest)| rest.split('_').nth(1));
    match folder.map(|(namespace, _)| namespace).or(link) {
        Some(namespace) => Read::logs(Some(namespace)),
        None => Read { is_log: true, ..Reach::Cluster.into() },
    }
    .into()
}

/// A page of a Service is its namespace's. One of another host within the network may be anyone's.
fn web_page(call: &ToolCall, _: &SavedFiles) -> Request {
    let url = text(call, &["url"]).and_then(|url| url::Url::parse(url).ok());
    let host = url.as_ref().and_then(url::Url::host_str).unwrap_or_default();
    let service = host.strip_suffix(".cluster.local").unwrap_or(host).strip_suffix(".svc");
    let is_public = url.as_ref().is_some_and(|url| url.scheme() == "https" && url.port().is_none());
    match service.and_then(|service| service.rsplit('.').next()) {
        Some(namespace) => Read { named: vec![namespace.into()], ..Reach::Selected.into() },
        None if is_public => Reach::Document.into(),
        None => Reach::Anyone.into(),
    }
    .into()
}

fn metrics(call: &ToolCall, _: &SavedFiles) -> Request {
    let selection = selection(call, true);
    let mut read = Read::from(match &selection {
        it if !it.is_confined => Reach::Anyone,
        it if it.reads_cluster || it.may_read_cluster => Reach::Cluster,
        _ => Reach::Selected,
    });
    read.layout.is_exported =
        read.reach == Reach::Cluster && !selection.may_read_cluster && selection.named.is_empty();
    read.named = selection.named;
    if read.reach == Reach::Anyone {
        let lists_namespaces = text(call, &["label"]).and_then(keys::rank).is_some();
        read.bare = if lists_namespaces { Bare::Namespaces } else { Bare::Names };
    }
    Request { systems: selection.metric_prefixes, ..read.into() }
}

fn logs(call: &ToolCall, _: &SavedFiles) -> Request {
    let query::Selection { named, is_confined, .. } = selection(call, false);
    let read = if is_confined && !named.is_empty() {
        Reach::Own.into()
    } else {
        Read { content: Content::Labelled, ..Reach::Anyone.into() }
    };
    Read { named, ..read }.into()
}
