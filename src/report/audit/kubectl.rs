//! What one command of kubectl reads, or of a program that shares its flags.

use super::{
    filters::Filters,
    jq,
    keys::is_namespace,
    kinds::{Level, of_kind},
    request::{Content, Objects, Reach, Read, custom_columns, leading_namespace},
};

#[rustfmt::skip]
const FLAGS_WITH_VALUES: &[&str] = &[
    "n", "namespace", "namespaces", "from-namespace", "to-namespace", "o", "output", "l", "selector", "field-selector",
    "c", "container", "L", "label-columns", "sort-by", "template", "for", "types", "raw", "tail", "since", "since-time",
    "context", "cluster", "kubeconfig", "s", "server", "user", "token", "as", "request-timeout", "chunk-size", "v",
];

/// Verbs that read no tenant's objects.
#[rustfmt::skip]
const META_VERBS: &[&str] = &[
    "version", "api-resources", "api-versions", "explain", "config", "auth", "cluster-info", "help", "project", "repo",
    "search", "policy",
];
/// kubectl's verbs that act on one namespace, beside those that list.
#[rustfmt::skip]
const OTHER_VERBS: &[&str] = &[
    "logs", "exec", "rollout", "wait", "debug", "run", "attach", "cp", "scale", "patch", "delete", "label", "annotate", "set",
];

pub(super) fn knows(program: &str) -> bool {
    #[rustfmt::skip]
    const PROGRAMS: &[&str] = &["kubectl", "oc", "helm", "istioctl", "stern", "flux", "vela", "hubble", "cilium", "argocd"];
    PROGRAMS.contains(&program)
}

#[derive(Default)]
struct Arguments<'a> {
    positional: Vec<&'a str>,
    flags: Vec<(&'a str, &'a str)>,
}

impl<'a> Arguments<'a> {
    /// What follows `--` is for the program in the container.
    fn parse(words: &[&'a str]) -> Self {
        let mut parsed = Self::default();
        let mut words = words.iter().copied().take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            if let Some(long) = word.strip_prefix("--") {
                parsed.flags.push(match long.split_once('=') {
                    Some(pair) => pair,
                    None if FLAGS_WITH_VALUES.contains(&long) => (long, words.next().unwrap_or("")),
                    None => (long, ""),
                });
            } else if let Some(mut letters) = word.strip_prefix('-') {
                // As in `-Aowide` and `-n=shop`.
                while let Some((letter, rest)) = letters.split_at_checked(1) {
                    if FLAGS_WITH_VALUES.contains(&letter) || rest.starts_with('=') {
                        let attached =
                            Some(rest.trim_start_matches('=')).filter(|_| !rest.is_empty());
                        parsed
                            .flags
                            .push((letter, attached.or_else(|| words.next()).unwrap_or("")));
                        break;
                    }
                    parsed.flags.push((letter, ""));
                    letters = rest;
                }
            } else if !word.contains(['>', '<']) {
                parsed.positional.push(word);
            }
        }
        parsed
    }

    /// The last one given wins.
    fn flag(&self, names: &[&str]) -> Option<&'a str> {
        self.flags.iter().rev().find(|(name, _)| names.contains(name)).map(|(_, value)| *value)
    }
}

/// `namespace` is the one that it reads without the flag, if that is known.
pub(super) fn read(
    program: &str,
    words: &[&str],
    filters: &Filters,
    namespace: Option<&str>,
    systems: &mut Vec<String>,
) -> Read {
    let arguments = Arguments::parse(words);
    systems.push(program.into());
    if let Some(path) = arguments.flag(&["raw"]).filter(|path| path.starts_with('/')) {
        return read_path(path);
    }
    let positional = arguments.positional.strip_prefix(&["adm"]).unwrap_or(&arguments.positional);
    let Some((&verb, objects)) = positional.split_first() else { return Reach::Document.into() };
    let is_dump = objects.first() == Some(&"dump");
    if (META_VERBS.contains(&verb) && !is_dump) || arguments.flag(&["h", "help"]).is_some() {
        return Reach::Document.into();
    }

    let is_everywhere = arguments.flag(&["A", "all-namespaces"]).is_some_and(|it| it != "false");
    let flags = ["n", "namespace", "namespaces", "from-namespace", "to-namespace"];
    let namespace = arguments.flag(&flags).or(namespace).filter(|_| !is_everywhere);
    let kinds: Vec<&str> = match (program, verb, objects) {
        ("argocd", "app", [action, ..]) if *action != "list" => return application(),
        ("argocd" | "cilium", ..) => return Reach::Anyone.into(),
        // A flow has two ends.
        ("hubble", ..) => {
            return Read {
                named: namespace.into_iter().map(Into::into).collect(),
                ..Reach::Anyone.into()
            };
        }
        ("kubectl" | "oc", "get" | "describe" | "top", [first, ..]) if first.contains('/') => {
            objects.to_vec()
        }
        ("kubectl" | "oc", "get" | "describe" | "top", [first, ..]) => first.split(',').collect(),
        ("kubectl" | "oc", "events", _) => vec!["events"],
        ("oc", "projects", _) => vec!["namespaces"],
        ("oc", "node-logs", _) => return Reach::Cluster.into(),
        // A pod on a node can read all that the node holds.
        ("kubectl" | "oc", "debug", [node, ..]) if of_kind(node) == Level::Cluster => {
            return Read::unreadable();
        }
        ("kubectl" | "oc", ..) if !OTHER_VERBS.contains(&verb) => return Read::unreadable(),
        _ => Vec::new(),
    };
    systems.extend(kinds.iter().filter_map(|kind| Some(kind.split('/').next()?.into())));
    // As in `-n $name`.
    if namespace.is_some_and(|name| !name.is_empty() && !is_namespace(name)) {
        return Read::unreadable();
    }
    if verb == "logs" || program == "stern" {
        let pod = objects.first().map(|pod| pod.trim_start_matches("pod/").into());
        return Read { object: pod, ..Read::logs(namespace) };
    }
    if matches!(verb, "exec" | "run" | "debug") {
        let command = words.splitn(2, |word| *word == "--").nth(1).unwrap_or_default();
        return Read::in_pod(namespace, &command.join(" "));
    }

    let output = arguments.flag(&["o", "output"]).unwrap_or("wide");
    let (format, template) = output.split_once('=').unwrap_or((output, ""));
    let is_manifest = matches!(format, "json" | "yaml");
    let expression = if is_manifest { &filters.expression } else { template };
    let is_listing = match verb {
        "get" if program == "helm" => false,
        "get" | "top" | "events" | "list" | "ls" | "proxy-status" => true,
        _ => program == "vela" && namespace.is_none(),
    };
    let columns = match format {
        _ if !filters.keep_rows || kinds.is_empty() || !is_listing => Vec::new(),
        "custom-columns" => custom_columns(template),
        "wide" if is_everywhere => leading_namespace(),
        _ => Vec::new(),
    };
    let about = arguments.flag(&["for"]).and_then(|object| object.split('/').next());
    let about = about.map(|kind| format!("involvedObject.kind={kind}"));
    Objects {
        kinds,
        namespace,
        field_selector: about
            .as_deref()
            .or(arguments.flag(&["field-selector"]))
            .unwrap_or_default(),
        expression,
        columns,
        shows_content: !is_listing
            || (!matches!(format, "wide" | "name" | "table")
                && program != "helm"
                && jq::shows_content(expression)),
        is_unfiltered: filters.are_none && (is_manifest || verb == "describe"),
    }
    .read()
}

/// One application of Argo CD, which is read by its name alone.
pub(super) fn application() -> Read {
    Read { content: Content::OfApplication, ..Reach::Anyone.into() }
}

/// A path of the API server, as in `kubectl get --raw`.
fn read_path(path: &str) -> Read {
    let steps: Vec<_> = path.split('?').next().unwrap_or_default().split('/').skip(1).collect();
    let (group, resource) = match steps.as_slice() {
        ["api", _, resource @ ..] => ("", resource),
        ["apis", group, _, resource @ ..] => (*group, resource),
        _ => return Reach::Cluster.into(),
    };
    let (namespace, kind) = match resource {
        ["namespaces", namespace, kind, ..] => (Some(*namespace), *kind),
        ["nodes", _, "proxy", "stats" | "metrics" | "healthz" | "configz", ..] => (None, "nodes"),
        // Through a node's proxy, the kubelet serves the logs and manifests of all its pods.
        ["nodes", _, "proxy", ..] => return Read::logs(None),
        [kind, ..] if !kind.is_empty() => (None, *kind),
        _ => return Reach::Document.into(),
    };
    let kind = format!("{kind}.{group}");
    let shows_content = group != "metrics.k8s.io";
    Objects { kinds: vec![&kind], namespace, shows_content, ..Objects::default() }.read()
}
