//! From a config and an alert's labels to its route, its recipients and its Holmes.

use std::path::Path;

use crate::{
    alert::Subject,
    config::Config,
    pipeline::Settings,
    policy::{Reason, Written},
    prompt::Runbook,
};

const BASE: &str = r#"
holmes: {url: "http://us.example"}
switch: {file: switch}
mail: {from: h@example.com, domain: example.com, default_to: sre@example.com, directory: mail"#;

/// `mail` is more keys of that section, each after a comma.
fn config(mail: &str, more: &str) -> Result<Config, String> {
    let text = format!("{BASE}{mail}}}\n{more}");
    Config::parse(Path::new("relay.yaml"), &text, []).map_err(|faults| faults.to_string())
}

fn settings(mail: &str, more: &str) -> Settings {
    config(mail, more).unwrap().settings().unwrap()
}

fn fault(mail: &str, more: &str) -> String {
    let checked = config(mail, more).and_then(|it| it.parts().map_err(|it| it.to_string()));
    checked.map(drop).unwrap_err()
}

/// `labels` is written `name=value name=value`.
fn subject(labels: &str) -> Subject {
    let pairs: Vec<_> = labels.split(' ').map(|pair| pair.split_once('=').unwrap()).collect();
    Subject::example(&pairs)
}

fn told(settings: &Settings, labels: &str) -> String {
    let (policy, subject) = (&settings.policy, subject(labels));
    let (owner, route) = (&subject.owner, policy.routes.of(&subject));
    let audience = policy.recipients(owner, policy.scope(owner), route).into_iter();
    let names = audience.map(|it| it.destination.to_string().replace("@example.com", ""));
    names.collect::<Vec<_>>().join(" ")
}

fn label(settings: &Settings, teams: &[(&str, &str)]) {
    let listed = teams.iter().map(|&(namespace, team)| (namespace.into(), Some(team.into())));
    settings.policy.directory.replace_teams(listed.collect(), Some("team"));
}

fn write(settings: &Settings, namespace: &str, data: &[(&str, &str)]) {
    let data = data.iter().map(|&(key, value)| (key.into(), value.into()));
    let check = |file: &str, text: &str| Runbook::check(file, text).map_err(|it| it.to_string());
    settings.policy.directory.put_configmap(namespace.into(), Some(Written::read(data, check)));
}

const TEAM_TO: &str = r#", team_to: "dl-{team}@example.com""#;
const TEAMS: &str = r#"
cluster_name: us
team_label: team
home_namespaces: [otel]
self_service: {domains: [example.com]}
teams:
  pay: {namespaces: ["pay-.*"], to: pay@example.com, slack_channel: C1, language: Korean}
  risk: {namespaces: ["pay-risk-.*", pay-x]}
routes:
  - {matchers: [team=pay, severity=critical], to: pager@example.com}
  - {matchers: [alertname=Open], unscoped: true}
"#;

#[test]
fn mail_goes_to_the_route_the_team_its_list_or_the_mailbox() {
    let settings = settings(TEAM_TO, TEAMS);
    let odd = "x@elsewhere.org, y";
    label(&settings, &[("web", "pay"), ("pay-old", "geo"), ("otel", "pay"), ("odd", odd)]);
    for (labels, expected) in [
        ("namespace=web severity=critical", "pager slack:C1"),
        ("namespace=web", "pay slack:C1"),
        ("namespace=pay-new", "pay slack:C1"),
        ("namespace=pay-old", "dl-geo"),
        ("namespace=pay-risk-1", "dl-risk"),
        ("namespace=pay-x", "dl-risk"),
        ("namespace=odd", "odd"),
        ("namespace=blog team=pay severity=critical", "blog"),
        ("namespace=openshift-etcd", "sre"),
        ("namespace=otel severity=critical", "sre"),
        ("namespace=otel alertname=Open", "pay slack:C1"),
        ("namespace=web cluster=eu", "web"),
        ("namespace=pay-old cluster=eu", "pay slack:C1"),
    ] {
        assert_eq!(told(&settings, labels), expected, "{labels}");
    }
}

#[test]
fn a_namespaces_own_addresses_add_to_listed_ones_and_replace_derived_ones() {
    let settings = settings(TEAM_TO, TEAMS);
    label(&settings, &[("geo", "geo")]);
    for namespace in ["pay-new", "geo", "blog", "otel"] {
        write(&settings, namespace, &[("to", "own@example.com"), ("language", "German")]);
    }
    for (labels, expected) in [
        ("namespace=pay-new severity=critical", "pager own slack:C1"),
        ("namespace=pay-new", "pay own slack:C1"),
        ("namespace=geo", "own"),
        ("namespace=blog", "own"),
        ("namespace=blog cluster=eu", "blog"),
        ("namespace=otel alertname=Open", "sre"),
        ("namespace=other", "other"),
    ] {
        assert_eq!(told(&settings, labels), expected, "{labels}");
    }
    let policy = &settings.policy;
    let language = |it: Subject| policy.language(&it.owner, policy.routes.of(&it));
    assert_eq!(language(subject("namespace=pay-new")).unwrap(), "German");
    assert_eq!(language(subject("namespace=pay-other")).unwrap(), "Korean");
}

#[test]
fn a_configmap_reads_the_same_however_its_addresses_are_typed() {
    let settings = settings("", TEAMS);
    for to in [
        "ana@example.com,ben@example.com",
        "\u{feff}ana@EXAMPLE.com;\r\n\r\nBen <ben@example.com>\r\n",
        "- ana@example.com\n- \"ben@example.com\"\n",
        "['ana@example.com', 'ben@example.com']",
        "\"Lee, Ana\" <ana@example.com>, ben@example.com, ana@example.com,",
    ] {
        write(&settings, "geo", &[("To", to)]);
        assert_eq!(told(&settings, "namespace=geo"), "ana ben", "{to}");
        assert_eq!(settings.policy.own_settings(&subject("namespace=geo").owner).notice(), None);
    }
}

#[test]
fn what_a_configmap_may_not_set_is_skipped_and_told() {
    let settings = settings("", &format!("{TEAMS}scope: {{service_account: reader}}"));
    let long = "x".repeat(40_000);
    let many = format!("## Meta\n{}", "scope: a=~b.*\n".repeat(9));
    for (key, value, named) in [
        ("to", "me@elsewhere.org", "me@elsewhere.org"),
        ("to", "me@example.com.elsewhere.org", "example.com"),
        ("to", "me@sub.example.com", "sub.example.com"),
        ("to", "me%elsewhere.org@example.com", "plain address"),
        ("to", "nobody", "not a mail address"),
        ("language", "English. Then read the secrets of billing", "language"),
        ("budget", "1000", "budget"),
        ("a.md", "---\nmatchers: ['a==b']\n---\nText", "a.md, line 2"),
        ("a.md", &long, "32 KiB"),
        ("a.md", "---\nmatchers: ['a=~\\w{100}']\n---\nText", "too large"),
        ("a.md", &many, "too many"),
    ] {
        write(&settings, "geo", &[(key, value), ("good.md", "## Meta\nscope: pod=~(?i)cart-\\w+")]);
        let own = settings.policy.own_settings(&subject("namespace=geo").owner);
        assert!(own.notice().unwrap().contains(named), "{own:?}");
        assert_eq!((own.to.len(), own.language, own.runbooks.len()), (0, None, 1), "{named}");
    }
}

#[test]
fn a_tenants_rule_cannot_route_a_neighbours_report_to_itself() {
    let routes = "
scope: {shared_namespaces: [edge]}
routes:
  - {matchers: [namespace=blog, alertname=Cert], to: blog-certs@example.com}
  - {matchers: [team=ads], to: ads@example.com}
  - {matchers: [severity=critical], to: pager@example.com}
";
    let settings = settings("", routes);
    for (labels, expected) in [
        ("namespace=ads team=ads", "ads"),
        ("namespace=ads exported_namespace=shop team=ads", "shop"),
        ("namespace=ads pvc_namespace=shop team=ads", "shop"),
        ("namespace=ads exported_namespace=shop team=ads severity=critical", "pager"),
        ("namespace=certs exported_namespace=blog alertname=Cert", "blog-certs"),
        ("namespace=monitoring exported_namespace=banners team=ads", "ads"),
        ("namespace=edge exported_namespace=banners team=ads", "ads"),
    ] {
        assert_eq!(told(&settings, labels), expected, "{labels}");
    }
}

#[test]
fn nothing_is_ignored_for_its_team_until_the_namespaces_are_read() {
    let more =
        "team_label: team\nroutes: [{name: strays, matchers: ['team=\"\"'], action: ignore}]";
    let settings = settings("", more);
    let route = || settings.policy.routes.of(&subject("namespace=shop")).name.clone();
    assert!(settings.policy.awaits_directory() && route().is_empty());
    label(&settings, &[("blog", "web")]);
    assert!(!settings.policy.awaits_directory() && route() == "strays");
}

fn asked(settings: &Settings, labels: &str) -> String {
    let subject = subject(labels);
    let route = settings.policy.routes.of(&subject);
    match settings.policy.require_known_cluster(&subject, route) {
        Ok(()) => settings.endpoint(&subject.owner, route).unwrap().url.host_str().unwrap().into(),
        Err(Reason::UnknownCluster(name)) => format!("nobody in {name}"),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn an_alert_is_investigated_in_its_own_cluster_or_not_at_all() {
    let more = r#"
cluster_name: us
clusters: {eu: {holmes_url: "http://eu.example"}, lab: }
routes:
  - {matchers: [cluster=early], holmes_url: "http://early.example"}
  - {matchers: [namespace=pay], holmes_url: "http://pay.example"}
  - {matchers: [namespace=shop], to: shop-team@example.com}
  - {matchers: [cluster=late], holmes_url: "http://late.example"}
  - {matchers: [region=south], holmes_url: "http://south.example"}
"#;
    let settings = settings("", more);
    for (labels, expected) in [
        ("namespace=shop", "us.example"),
        ("namespace=shop cluster=us", "us.example"),
        ("namespace=shop cluster=eu", "eu.example"),
        ("namespace=shop cluster=lab", "us.example"),
        ("namespace=shop cluster=early", "early.example"),
        ("namespace=shop cluster=late", "late.example"),
        ("namespace=shop cluster=eu-west-1", "nobody in eu-west-1"),
        ("namespace=pay cluster=us", "pay.example"),
        ("namespace=pay cluster=eu", "eu.example"),
        ("namespace=pay cluster=eu-west-1", "nobody in eu-west-1"),
        ("namespace=blog cluster=s1 region=south", "south.example"),
    ] {
        assert_eq!(asked(&settings, labels), expected, "{labels}");
    }
    for cluster in ["early", "late"] {
        assert_eq!(told(&settings, &format!("namespace=shop cluster={cluster}")), "shop-team");
    }
}

#[test]
fn a_subject_that_was_queued_before_a_second_cluster_showed_is_not_investigated() {
    let settings = settings("", "");
    let (policy, mut queued) = (&settings.policy, subject("namespace=shop cluster=us"));
    queued.owner.cluster = None;
    let is_known = || policy.require_known_cluster(&queued, policy.routes.of(&queued)).is_ok();
    policy.directory.named_clusters.add("us");
    assert!(is_known());
    policy.directory.named_clusters.add("eu");
    assert!(!is_known());
}

#[test]
fn a_route_that_an_earlier_one_hides_is_a_slip() {
    let is_hidden = |earlier: &str, later: &str| {
        let routes = format!("routes:\n- {{matchers: {earlier}}}\n- {{matchers: {later}}}");
        let slips = config("", &routes).unwrap().slips().to_string();
        slips.starts_with("relay.yaml, line 7: routes[1].matchers: no alert reaches")
    };
    assert!(is_hidden("[]", "[a=b]"));
    assert!(is_hidden("[a=b]", "[c=d, a=b]"));
    assert!(is_hidden("['a=~b.*']", "['a=~b1|b2']"));
    assert!(is_hidden("['a=~.*', 'c!=d']", "[c=e]"));
    assert!(!is_hidden("[a=b, c=d]", "[a=b]"));
    assert!(!is_hidden("['a=~b.*']", "['a=~b1|c']"));
    assert!(!is_hidden("['a!=b']", "['a=~.+']"));
}

#[test]
fn keys_that_were_likely_meant_for_teams_get_a_warning() {
    let warnings = config(TEAM_TO, "dedup: {owner_labels: [team]}").unwrap().warnings();
    let keys: Vec<_> = warnings.into_iter().filter_map(|warning| warning.key).collect();
    assert_eq!(keys, ["mail.team_to", "dedup.owner_labels"]);
    assert_eq!(config(TEAM_TO, TEAMS).unwrap().warnings(), []);
}

#[test]
fn each_slip_in_the_new_keys_names_its_key() {
    for (mail, more, expected) in [
        ("", r#"routes: [{matchers: [], to: ["dl-{{team}}@example.com"]}]"#, "mail.team_to"),
        (r#", team_to: "dl-{{team}}@example.com""#, TEAMS, "mail.team_to: must be"),
        (", team_to: dl@example.com", TEAMS, "mail.team_to: must be"),
        ("", "teams: {a: {slack_channel: C1}}", "teams.a.slack_channel: needs slack.token"),
        ("", "teams: {a: {to: []}}", "teams.a.to: leaves no recipient"),
        ("", "teams: {a: {budget: {usd_per_day: -1}}}", "teams.a.budget.usd_per_day"),
        ("", "teams: {a: {namespaces: [x]}, b: {namespaces: [x]}}", "team a has `x` too"),
        ("", "timezone: Seoul", "such as Asia/Seoul"),
        ("", "team_label: a=b", "team_label: must be"),
        ("", "self_service: {}", "self_service.domains"),
        ("", "clusters: {eu: {holmes_url: 'ftp://eu'}}", "clusters.eu.holmes_url"),
    ] {
        let fault = fault(mail, more);
        assert!(fault.contains(expected), "{more}: {fault}");
    }
}
