//! What a call asked for: the namespaces that it named, and how its output is to be read.

use super::{
    jq,
    keys::{self, PLAIN, Role, is_namespace},
    kinds::{self, Level},
    records::Layout,
};

/// Whose a value is when no record around it says. Of two reads that share an output, the later variant holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// It reads nothing of any tenant.
    #[default]
    Nothing,
    /// All of it is the named namespaces', whatever it mentions.
    Own,
    /// The named namespaces', but for series that are labelled as another's.
    Selected,
    /// A page that somebody wrote.
    Document,
    Cluster,
    Anyone,
}

/// Which values are more than names, and so withhold the report if they are another tenant's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Content {
    #[default]
    None,
    /// Those of an Argo CD application that deploys nothing to the owner's namespace.
    OfApplication,
    /// Those of records that name another namespace.
    Labelled,
    /// Those too that name none.
    All,
}

/// What text under no key is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bare {
    #[default]
    Prose,
    Names,
    Namespaces,
}

/// What is behind one stretch of output.
#[derive(Clone, Default)]
pub(super) struct Read {
    /// Once for each request to the API server that names it, since each can be refused by itself.
    pub named: Vec<String>,
    /// The one object that it is about, if it gave no namespace to look in.
    pub object: Option<String>,
    pub reach: Reach,
    pub content: Content,
    pub bare: Bare,
    pub layout: Layout,
    /// Its output is a workload's own words, which may look like any error.
    pub is_log: bool,
    pub is_events: bool,
    pub is_unreadable: bool,
}

#[derive(Default)]
pub(super) struct Request {
    /// In the order of their output. Each but the first follows a line that the command echoes.
    pub reads: Vec<(String, Read)>,
    /// Programs, kinds and metric prefixes, which show the systems that it used.
    pub systems: Vec<String>,
    /// The command line, if it ran one.
    pub command: Option<String>,
    /// Its program ends with status 1 to say "no match", "no" or "they differ".
    pub answers_with_1: bool,
    /// Its status is that of the program which printed its output.
    pub is_one_program: bool,
    /// The tool puts what kubectl printed into JSON.
    pub is_wrapped: bool,
    pub is_unknown: bool,
}

impl From<Read> for Request {
    fn from(read: Read) -> Self {
        Self { reads: vec![(String::new(), read)], is_one_program: true, ..Self::default() }
    }
}

impl From<Reach> for Read {
    fn from(reach: Reach) -> Self {
        Self { reach, ..Self::default() }
    }
}

impl Read {
    pub fn unreadable() -> Self {
        Self { is_unreadable: true, ..Reach::Anyone.into() }
    }

    /// Logs, or what a command printed in a pod. With no namespace they are of Holmes's default one.
    pub fn logs(namespace: Option<&str>) -> Self {
        let objects = Objects { namespace, shows_content: true, ..Objects::default() };
        Self { is_log: true, ..objects.read() }
    }

    /// What a command printed in a pod. If it asks another host, that may be anyone's answer.
    pub fn in_pod(namespace: Option<&str>, command: &str) -> Self {
        let mut hosts = command.split("://").skip(1);
        let asks_elsewhere = hosts
            .any(|host| !host.starts_with("localhost") && !host.starts_with("127."))
            || command.contains(".svc")
            || command.contains("kubectl ");
        let read = Self::logs(namespace);
        if asks_elsewhere { Self { reach: Reach::Anyone, ..read } } else { read }
    }

    /// For output that cannot be told from the other's.
    pub fn merge(&mut self, other: Self) {
        if self.reach == Reach::Nothing {
            return *self = other;
        }
        if other.reach == Reach::Nothing {
            return;
        }
        self.named.extend(other.named);
        self.object = None;
        self.reach = self.reach.max(other.reach);
        self.content = self.content.max(other.content);
        self.is_log |= other.is_log;
        self.is_events &= other.is_events;
        self.is_unreadable |= other.is_unreadable;
        self.bare = match self.bare.max(other.bare) {
            Bare::Names if self.is_log => Bare::Prose,
            bare => bare,
        };
        let columns = match (&self.layout.columns[..], other.layout.columns) {
            ([], columns) => columns,
            (own, columns) if columns.is_empty() || own == columns => own.into(),
            _ => Vec::new(),
        };
        let may_echo = self.layout.may_echo || other.layout.may_echo;
        self.layout = Layout { columns, is_mixed: true, is_exported: false, may_echo };
    }
}

/// One read of Kubernetes objects.
#[derive(Default)]
pub(super) struct Objects<'a> {
    pub kinds: Vec<&'a str>,
    pub namespace: Option<&'a str>,
    pub field_selector: &'a str,
    /// The jq or JSONPath that its output went through.
    pub expression: &'a str,
    /// Of a table whose rows came through whole.
    pub columns: Vec<Role>,
    /// Manifests or descriptions, and not just rows.
    pub shows_content: bool,
    /// Nothing has parted the objects from their namespaces.
    pub is_unfiltered: bool,
}

/// How kubectl's own table of all namespaces starts.
pub(super) fn leading_namespace() -> Vec<Role> {
    vec![Role::Namespace(PLAIN), Role::Name, Role::Bare]
}

/// For `NAME:.metadata.name,NS:.metadata.namespace`.
pub(super) fn custom_columns(columns: &str) -> Vec<Role> {
    let role = |column: &str| {
        let path = column.trim_end_matches(['}', ' ', '"', '\'']);
        let field = path.rsplit(['.', ':']).next().unwrap_or(path);
        if path.ends_with("Ref.name") { Role::Workload } else { keys::role(field) }
    };
    columns.split(',').map(role).collect()
}

impl Objects<'_> {
    pub fn read(self) -> Read {
        let field = |ending: &str| {
            let mut fields = self.field_selector.split(',').filter_map(|it| it.split_once('='));
            let found = fields.find(|(name, _)| name.trim().ends_with(ending));
            found.map(|(_, value)| value.trim_matches(['=', ' ']))
        };
        let is = |names: &[&str]| self.kinds.iter().any(|kind| kinds::is_one_of(kind, names));
        let is_events = is(&["event", "ev"]);
        let about =
            field(".kind").or_else(|| jq::required(self.expression, ".involvedObject.kind"));
        let kinds = match about {
            Some(kind) if is_events => &[kind][..],
            _ => &self.kinds,
        };
        let levels = || kinds.iter().map(|kind| kinds::of_kind(kind));
        let namespace = (self.namespace.filter(|name| is_namespace(name)))
            .or(field(".namespace"))
            .or_else(|| jq::required(self.expression, ".metadata.namespace"))
            .filter(|name| is_namespace(name));
        let mut read = Read { is_events, ..Read::default() };
        read.layout.columns.clone_from(&self.columns);
        if is_events {
            read.object = field(".name")
                .or_else(|| jq::required(self.expression, ".involvedObject.name"))
                .map(Into::into);
        }
        match (levels().max().unwrap_or(Level::Namespace), namespace) {
            (Level::Cluster, _) | (Level::Either, None) => {
                read.reach = Reach::Cluster;
                if is(&["namespace", "ns", "project"]) {
                    read.bare = Bare::Namespaces;
                } else if is(&[
                    "clusterrole",
                    "clusterrolebinding",
                    "certificatesigningrequest",
                    "csr",
                ]) {
                    // Tenants' charts make these, and name them after themselves.
                    read.bare = Bare::Names;
                }
                if levels().any(|level| level == Level::Either) && self.shows_content {
                    read.content = Content::Labelled;
                } else if self.columns == leading_namespace() {
                    read.layout.columns.clear();
                }
            }
            (_, Some(namespace)) => {
                // `all` stands for about ten kinds.
                let namespaced = levels().filter(|level| *level != Level::Cluster).count();
                let count = if is(&["all"]) { 12 } else { namespaced.clamp(1, 12) };
                read.named = vec![namespace.into(); count];
                read.reach = if namespaced < kinds.len() { Reach::Cluster } else { Reach::Own };
            }
            (_, None) => {
                read.reach = Reach::Anyone;
                if self.columns.is_empty() && jq::starts_with_namespace(self.expression) {
                    read.layout.columns = leading_namespace();
                }
                let has_namespaces = self.is_unfiltered || self.columns == leading_namespace();
                match (is_events || self.shows_content, has_namespaces) {
                    (true, true) => read.content = Content::Labelled,
                    (true, false) => read.content = Content::All,
                    (false, _) => read.bare = Bare::Names,
                }
            }
        }
        read
    }
}
