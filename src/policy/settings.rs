//! The settings that decisions depend on, and the answers that follow from them alone.

use std::time::Duration;

use super::{
    Address, BudgetConfig, DedupConfig, Destination, Directory, GroupingConfig, Mailboxes, Route,
    Routes, Span,
};
use crate::alert::Owner;

#[derive(Clone, Debug)]
pub struct Policy {
    pub routes: Routes,
    pub directory: Directory,
    pub dedup: DedupConfig,
    pub grouping: GroupingConfig,
    pub budget: BudgetConfig,
    pub mailboxes: Mailboxes,
    pub home_namespaces: Vec<String>,
    pub redirect_to: Option<Address>,
    pub model: Option<String>,
    pub concurrency: usize,
    pub retry_for: Duration,
    pub max_queued: u64,
    pub retention: Duration,
}

impl Policy {
    /// The namespace that an investigation for `owner` must keep to; none if it is unscoped.
    pub fn scope<'a>(&self, owner: &'a Owner) -> Option<&'a str> {
        owner
            .namespace
            .as_deref()
            .filter(|namespace| !self.home_namespaces.iter().any(|home| home == namespace))
    }

    /// Who is told about an investigation that kept to `scope`.
    pub fn audience(&self, scope: Option<&str>, route: &Route) -> Vec<Destination> {
        let by_default = scope.map_or_else(
            || self.mailboxes.default_to.clone(),
            |namespace| self.mailboxes.of(namespace),
        );
        // An unscoped run may have read any namespace.
        if scope.is_none() && !route.unscoped {
            return vec![Destination::Mail(by_default)];
        }
        let mail =
            route.to.clone().unwrap_or_else(|| vec![by_default]).into_iter().map(Destination::Mail);
        let slack = route.slack_channel.clone().map(Destination::Slack);
        let webhooks = route.webhooks.iter().cloned().map(Destination::Webhook);
        let mut audience = Vec::new();
        for destination in mail.chain(slack).chain(webhooks) {
            if !audience.contains(&destination) {
                audience.push(destination);
            }
        }
        audience
    }

    pub fn operators(&self) -> Destination {
        Destination::Mail(self.mailboxes.default_to.clone())
    }

    /// Where `redirect_to` sends what is meant for `destination`, if that is somewhere else.
    pub fn redirection(&self, destination: &Destination) -> Option<Destination> {
        self.redirect_to.clone().map(Destination::Mail).filter(|trial| trial != destination)
    }

    pub fn span(&self, route: &Route) -> Span {
        Span { first: route.window.unwrap_or(self.dedup.window), longest: self.dedup.max_window }
    }

    pub fn model<'a>(&'a self, route: &'a Route) -> Option<&'a str> {
        route.model.as_deref().or(self.model.as_deref())
    }

    /// Names the Holmes and model that a route uses, since those fail together.
    pub fn engine(&self, route: &Route) -> String {
        let url = route
            .holmes_url
            .as_ref()
            .map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path()));
        format!("{} {}", url.unwrap_or_default(), self.model(route).unwrap_or_default())
    }

    /// How long a quiet subject is remembered: never less than a window, or it would be paid for twice.
    pub fn memory(&self) -> Duration {
        self.routes
            .iter()
            .map(|route| self.span(route).first)
            .fold(self.retention.max(self.dedup.max_window), Duration::max)
    }
}
