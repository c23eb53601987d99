//! Puts the modules' config sections together, and builds what the stages need from them.

mod environment;
mod file;
mod lines;
mod salvage;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{
    alert::{LabelRules, is_namespace},
    cluster::{FactsConfig, SwitchConfig},
    fault::{Fault, Faults},
    holmes::{Endpoint, HolmesConfig},
    http::{AdminConfig, AdminGuard, Guard, LimitsConfig, WebhookAuthConfig, load_pages},
    notify::{Channels, MailConfig, Renderer, SlackConfig, WebhookConfig},
    pipeline::{Check, CheckConfig, ScopeConfig, Settings},
    policy::{
        Action, Address, BudgetConfig, DedupConfig, Directory, GroupingConfig, Policy, Route,
        Routes,
    },
    prompt::{Prompts, Runbooks},
    report::{RedactionConfig, Redactor},
    store::StoreConfig,
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: Option<SocketAddr>,
    #[serde(deserialize_with = "file::section")]
    pub webhook: WebhookAuthConfig,
    #[serde(deserialize_with = "file::section")]
    pub admin: AdminConfig,
    #[serde(with = "crate::time::written")]
    pub shutdown_grace: Option<Duration>,
    #[serde(deserialize_with = "file::section")]
    pub store: StoreConfig,
    #[serde(deserialize_with = "file::section")]
    pub switch: SwitchConfig,
    #[serde(deserialize_with = "file::section")]
    pub home_namespaces: Vec<String>,
    pub cluster_name: Option<String>,
    #[serde(deserialize_with = "file::section")]
    pub dedup: DedupConfig,
    #[serde(deserialize_with = "file::section")]
    pub grouping: GroupingConfig,
    #[serde(deserialize_with = "file::section")]
    pub holmes: HolmesConfig,
    #[serde(deserialize_with = "file::section")]
    pub budget: BudgetConfig,
    #[serde(deserialize_with = "file::section")]
    pub scope: ScopeConfig,
    #[serde(deserialize_with = "file::section")]
    pub facts: FactsConfig,
    #[serde(deserialize_with = "file::section")]
    pub redaction: RedactionConfig,
    pub runbooks: Option<PathBuf>,
    pub templates: Option<PathBuf>,
    #[serde(deserialize_with = "file::section")]
    pub mail: MailConfig,
    pub redirect_to: Option<Address>,
    #[serde(deserialize_with = "file::section")]
    pub slack: SlackConfig,
    #[serde(deserialize_with = "file::section")]
    pub outgoing_webhooks: Vec<WebhookConfig>,
    #[serde(deserialize_with = "file::section")]
    pub routes: Vec<Route>,
    #[serde(deserialize_with = "file::section")]
    pub checks: Vec<CheckConfig>,
    #[serde(deserialize_with = "file::section")]
    pub limits: LimitsConfig,
    /// Shared with every policy that is built from this config.
    #[serde(skip)]
    pub directory: Directory,
    /// The file and its text, to give a fault its line.
    #[serde(skip)]
    source: Option<(PathBuf, String)>,
}

/// All that `serve` needs from a config.
pub struct Parts {
    pub settings: Settings,
    pub channels: Channels,
    pub webhook_guard: Guard,
    pub admin_guard: AdminGuard,
}

impl Config {
    /// The file, with `HOLMES_RELAY__*` variables laid over it.
    pub fn load(path: &Path) -> Result<Self, Faults> {
        Self::parse(path, &file::read(path)?, environment::variables())
    }

    /// As `load` and `parts`, but a section that cannot be read does not hide the faults of the others.
    pub fn check(path: &Path) -> Result<(Self, Parts), Faults> {
        let (config, mut faults) =
            Self::salvage(path, &file::read(path)?, environment::variables())?;
        let section =
            |fault: &Fault| Some(fault.key.as_ref()?.split(['.', '[']).next()?.to_owned());
        let unread: Vec<_> = faults.0.iter().filter_map(section).collect();
        match config.parts() {
            Ok(parts) => faults.or((config, parts)),
            Err(Faults(mut more)) => {
                more.retain(|fault| section(fault).is_none_or(|name| !unread.contains(&name)));
                faults.0.append(&mut more);
                Err(faults)
            }
        }
    }

    pub fn parse(
        path: &Path,
        text: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Faults> {
        let (config, faults) = Self::salvage(path, text, variables)?;
        faults.or(config)
    }

    /// What can be read, and the faults of what cannot.
    fn salvage(
        path: &Path,
        text: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<(Self, Faults), Faults> {
        let (config, mut faults) = salvage::parse(path, text)?;
        let config = environment::apply(config, variables, &mut faults);
        Ok((Self { source: Some((path.into(), text.into())), ..config }, faults))
    }

    pub fn listen(&self) -> SocketAddr {
        self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 8080).into())
    }

    pub fn shutdown_grace(&self) -> Duration {
        self.shutdown_grace.unwrap_or(Duration::from_secs(5))
    }

    pub fn needs_cluster(&self) -> bool {
        self.switch.needs_cluster()
            || self.facts.is_enabled(&self.switch)
            || self.scope.service_account.is_some()
    }

    /// Checks everything that `serve` would, and reports every fault.
    pub fn parts(&self) -> Result<Parts, Faults> {
        let mut faults = Faults::default();
        let settings = faults.keep(self.settings());
        let channels = faults.keep(self.channels());
        let WebhookAuthConfig { token, token_file, auth } = &self.webhook;
        let webhook_guard = faults.keep(Guard::new(
            "webhook",
            self.listen(),
            token.as_ref(),
            token_file.as_deref(),
            *auth,
        ));
        let admin_guard = faults.keep(self.admin.guard());
        faults.require(self.holmes.url.is_some(), "holmes.url", "is required");
        for (index, route) in self.routes.iter().enumerate() {
            let has_slack = route.slack_channel.is_none()
                || self.slack.token.is_some()
                || self.slack.token_file.is_some();
            faults.require(
                has_slack,
                &format!("routes[{index}].slack_channel"),
                "needs slack.token",
            );
        }
        let parts = (|| {
            Some(Parts {
                settings: settings?,
                channels: channels?,
                webhook_guard: webhook_guard?,
                admin_guard: admin_guard?,
            })
        })();
        self.located(faults, parts)
    }

    pub fn channels(&self) -> Result<Channels, Faults> {
        let mut faults = Faults::default();
        let channels = faults.keep(Channels::new(&self.mail, &self.slack, &self.outgoing_webhooks));
        self.located(faults, channels)
    }

    /// Enough for a preview: it needs neither Holmes nor a mail server.
    pub fn settings(&self) -> Result<Settings, Faults> {
        let mut faults = Faults::default();
        self.validate(&mut faults);
        let templates = self.templates.as_deref();
        let policy = faults.keep(self.policy());
        let endpoints =
            policy.as_ref().and_then(|policy| faults.keep(self.endpoints(&policy.routes)));
        let checks =
            faults.keep(Check::all(&self.checks, policy.as_ref().map(|policy| &policy.routes)));
        let redactor = faults.keep(Redactor::new(&self.redaction));
        let runbooks = faults.keep(Runbooks::load(self.runbooks.as_deref()));
        let prompts = faults.keep(Prompts::load(templates));
        let renderer = faults.keep(Renderer::load(templates, &self.mail, &self.outgoing_webhooks));
        let renderer = renderer.map(|it| it.with_log_lines_in(&self.facts.log_lines_in));
        let pages = faults.keep(load_pages(templates));
        let settings = (|| {
            Some(Settings {
                policy: Arc::new(policy?),
                labels: LabelRules::new(&self.dedup.ignore_labels, &self.dedup.owner_labels),
                redactor: redactor?,
                runbooks: runbooks?,
                prompts: prompts?,
                renderer: renderer?,
                pages: pages?,
                holmes: self.holmes.clone(),
                endpoints: endpoints?,
                scope: self.scope.clone(),
                cluster_name: self.cluster_name.clone(),
                facts: self.facts.is_enabled(&self.switch).then(|| self.facts.clone()),
                mail_connections: self.mail.max_connections,
                checks: checks?,
            })
        })();
        self.located(faults, settings)
    }

    fn validate(&self, faults: &mut Faults) {
        self.store.validate(faults);
        self.dedup.validate(faults);
        self.grouping.validate(faults);
        self.budget.validate(faults);
        self.scope.validate(faults);
        self.limits.validate(faults);
        faults.keep(self.switch.validate());
        faults.keep(self.facts.validate());
        faults.keep(self.holmes.endpoint());
        let are_names = self.home_namespaces.iter().all(|name| is_namespace(name));
        faults.require(are_names, "home_namespaces", "must be namespace names, not patterns");
        faults.require(
            self.templates.as_ref().is_none_or(|folder| folder.is_dir()),
            "templates",
            "is not a folder",
        );
        for (index, route) in self.routes.iter().enumerate() {
            let are_known = route
                .webhooks
                .iter()
                .all(|name| self.outgoing_webhooks.iter().any(|webhook| webhook.name == *name));
            faults.require(
                are_known,
                &format!("routes[{index}].webhooks"),
                "names a webhook that outgoing_webhooks does not have",
            );
        }
    }

    fn policy(&self) -> Result<Policy, Faults> {
        let mut faults = Faults::default();
        let (Some(routes), Some(mailboxes)) =
            (faults.keep(Routes::new(&self.routes)), faults.keep(self.mail.mailboxes()))
        else {
            return Err(faults);
        };
        Ok(Policy {
            routes,
            directory: self.directory.clone(),
            dedup: self.dedup.clone(),
            grouping: self.grouping.clone(),
            budget: self.budget.clone(),
            mailboxes,
            home_namespaces: self.home_namespaces.clone(),
            redirect_to: self.redirect_to.clone(),
            model: self.holmes.model.clone(),
            concurrency: self.holmes.concurrency,
            retry_for: self.holmes.retry_for,
            max_queued: self.limits.max_queued,
            retention: self.store.retention,
        })
    }

    fn endpoints(&self, routes: &Routes) -> Result<HashMap<CompactString, Endpoint>, Faults> {
        let (mut faults, mut endpoints) = (Faults::default(), HashMap::new());
        let inherited = self.holmes.endpoint()?;
        for (index, route) in
            routes.iter().enumerate().filter(|(_, route)| route.action == Action::Investigate)
        {
            let key = |name| format!("routes[{index}].{name}");
            let own_key = Endpoint::api_key(
                &key("holmes_api_key"),
                route.holmes_api_key.as_ref(),
                route.holmes_api_key_file.as_ref(),
            );
            let api_key =
                faults.keep(own_key).flatten().or_else(|| inherited.as_ref()?.api_key.clone());
            if let Some(url) = route.holmes_url.as_ref().or(self.holmes.url.as_ref())
                && let Some(endpoint) = faults.keep(Endpoint::new(&key("holmes_url"), url, api_key))
            {
                endpoints.insert(route.name.clone(), endpoint);
            }
        }
        faults.or(endpoints)
    }

    /// `value` if there are no faults; otherwise each of them once, with its file and line.
    fn located<T>(&self, faults: Faults, value: Option<T>) -> Result<T, Faults> {
        if let Some(value) = value.filter(|_| faults.0.is_empty()) {
            return Ok(value);
        }
        let (mut located, mut seen) = (faults.0, HashSet::new());
        if let Some((path, text)) = &self.source {
            let lines = lines::Lines::of(text);
            for fault in &mut located {
                if let (None, Some(key)) = (&fault.file, &fault.key) {
                    (fault.file, fault.line) = (Some(path.clone()), lines.find(key));
                }
            }
        }
        located.retain(|fault| seen.insert(fault.clone()));
        Err(Faults(located))
    }
}
