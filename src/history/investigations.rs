//! Stored investigations: a page of those that a search finds, and one in full.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{
    incident::IncidentSummary,
    reader::{History, Pager},
    search::Search,
    timeline::{self, Moment, Name},
};
use crate::{
    alert::{Owner, Subject},
    engine::{
        records::{Findings, Investigation, Outcome},
        search_index::{Mention, SearchIndex},
    },
    policy::Usage,
    report::{Facts, Report},
    store::{Key, Order, Result},
    time::Time,
};

const PAGES_A_READ: usize = 128;
const INVESTIGATIONS_A_READ: usize = 64;
/// One request stops at either of these, and says where to go on.
const MAX_LISTINGS: usize = 500_000;
const MAX_OPENED: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: u64,
    /// The id of its incident, or its own if it has none.
    pub incident_id: u64,
    pub outcome: CompactString,
    /// The cause, or why there is no report.
    pub result: String,
    #[serde(flatten)]
    pub owner: Owner,
    pub started: Time,
    pub ended: Time,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    pub subjects: Vec<Name>,
}

impl From<&Investigation> for Summary {
    fn from(investigation: &Investigation) -> Self {
        Self {
            id: investigation.id,
            incident_id: investigation.incident,
            outcome: <&str>::from(&investigation.outcome).into(),
            result: timeline::result(investigation),
            owner: investigation.lane.owner.clone(),
            started: investigation.started,
            ended: investigation.ended,
            model: investigation.model.clone(),
            usage: investigation.usage,
            subjects: investigation.subjects.iter().map(Name::from).collect(),
        }
    }
}

/// Newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listed {
    pub investigations: Vec<Summary>,
    /// The `before` of the next page, which may turn out empty.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detail {
    #[serde(flatten)]
    pub summary: Summary,
    /// Empty for the default route.
    pub route: CompactString,
    pub scope: Option<String>,
    pub recipients: Vec<String>,
    /// None for a check, and for subjects that nobody was told of.
    pub incident: Option<IncidentSummary>,
    /// That of its whole incident.
    pub timeline: Vec<Moment>,
    /// Its subjects, with their labels, annotations and pods.
    pub alerts: Vec<Subject>,
    pub prompt: String,
    pub facts: Vec<Facts>,
    pub report: Option<Report>,
    pub can_resend: bool,
    pub can_release: bool,
}

impl Detail {
    /// `others` are the moments of its incident that are not its own.
    fn new(
        investigation: Investigation,
        findings: Findings,
        incident: Option<IncidentSummary>,
        others: Vec<Moment>,
    ) -> Self {
        let mut timeline = timeline::of(&investigation, Some(&findings), None);
        timeline.extend(others);
        timeline.sort_by_key(|moment| moment.at);
        Self {
            summary: (&investigation).into(),
            can_resend: investigation.has_message(),
            can_release: investigation.is_releasable(&findings),
            route: investigation.lane.route,
            scope: investigation.scope,
            recipients: investigation.told.iter().map(ToString::to_string).collect(),
            incident,
            timeline,
            alerts: investigation.subjects,
            prompt: findings.prompt,
            facts: findings.facts,
            report: findings.report,
        }
    }
}

/// The pages that a search has to read, newest first.
enum IndexPages {
    All(Pager<SearchIndex>),
    Mentioning(Pager<Mention>),
}

impl IndexPages {
    fn for_search(search: &Search, before: u64) -> Self {
        match search.mentions() {
            Some(range) => {
                let end = Mention::key(range.clone(), before).next();
                Self::Mentioning(Pager::new(range, end, Order::Descending, PAGES_A_READ))
            }
            None => Self::All(Pager::new(
                Key::all(),
                SearchIndex::key(before).next(),
                Order::Descending,
                PAGES_A_READ,
            )),
        }
    }

    async fn next(&mut self, history: &History) -> Result<Option<Vec<SearchIndex>>> {
        match self {
            Self::All(pages) => pages.next(history).await,
            Self::Mentioning(mentions) => {
                let Some(page) = mentions.next(history).await? else { return Ok(None) };
                let keys = page.into_iter().map(|Mention(id)| SearchIndex::key(id)).collect();
                Ok(Some(history.get_all(keys).await?.into_iter().flatten().collect()))
            }
        }
    }

    fn has_more(&self) -> bool {
        match self {
            Self::All(pages) => pages.has_more(),
            Self::Mentioning(mentions) => mentions.has_more(),
        }
    }
}

impl History {
    /// `outcome` is a name in [`Outcome`]; `before` an id.
    pub async fn investigations(
        &self,
        search: &Search,
        outcome: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Listed> {
        let (found, next) = self.find(search, outcome, before.unwrap_or(u64::MAX), limit).await?;
        Ok(Listed { investigations: found.iter().map(Summary::from).collect(), next })
    }

    pub async fn investigation(&self, id: u64) -> Result<Option<Detail>> {
        let (investigation, findings) = self
            .0
            .read(move |tx| Ok((tx.get(&Investigation::key(id))?, tx.get(&Findings::key(id))?)))
            .await?;
        let Some(investigation) = investigation else { return Ok(None) };
        let (incident, related) =
            self.incidents([investigation.incident].into()).await?.pop().unzip();
        let related = related.unwrap_or_default();
        let mut others = timeline::of_incident(&related, &[id]);
        others
            .extend(self.waiting_deliveries(&[&investigation]).await?.0.into_iter().map(|it| it.1));
        Ok(Some(Detail::new(investigation, findings.unwrap_or_default(), incident, others)))
    }

    /// Up to `limit` investigations, newest first, and the id before which more may be found.
    pub(super) async fn find(
        &self,
        search: &Search,
        outcome: Option<&str>,
        mut before: u64,
        limit: usize,
    ) -> Result<(Vec<Investigation>, Option<u64>)> {
        let mut index = IndexPages::for_search(search, before);
        let (mut found, mut listings, mut opened) = (Vec::new(), 0, 0);
        while let Some(pages) = index.next(self).await? {
            let candidates: Vec<_> = (pages.iter())
                .flat_map(|SearchIndex(page)| page.chunk_by(|a, b| a.id == b.id).rev())
                .filter(|listings| search.may_find(listings))
                .filter_map(<[_]>::first)
                .filter(|it| it.id < before && outcome.is_none_or(|name| it.outcome == name))
                .map(|listing| listing.id)
                .collect();
            for ids in candidates.chunks(INVESTIGATIONS_A_READ) {
                if opened >= MAX_OPENED {
                    return Ok((found, Some(before)));
                }
                let keys = ids.iter().map(|id| Investigation::key(*id)).collect();
                for investigation in self.get_all(keys).await?.into_iter().flatten() {
                    let is_found = investigation.subjects.iter().any(|it| search.finds(it));
                    if is_found && found.len() == limit {
                        return Ok((found, Some(before)));
                    }
                    before = investigation.id;
                    found.extend(is_found.then_some(investigation));
                }
                opened += ids.len();
            }
            listings += pages.iter().map(|SearchIndex(page)| page.len()).sum::<usize>();
            if listings >= MAX_LISTINGS && index.has_more() {
                let oldest = pages.last().and_then(|SearchIndex(page)| page.first());
                return Ok((found, oldest.map(|listing| listing.id)));
            }
        }
        Ok((found, None))
    }

    /// The findings of those that were withheld, which say where their runs reached.
    pub(super) async fn withheld_findings(
        &self,
        investigations: &[&Investigation],
    ) -> Result<Vec<(u64, Findings)>> {
        let withheld = investigations.iter().filter(|it| it.outcome == Outcome::Withheld);
        let ids: Vec<_> = withheld.map(|investigation| investigation.id).collect();
        let findings = self.get_all(ids.iter().map(|id| Findings::key(*id)).collect()).await?;
        Ok(ids.into_iter().zip(findings).filter_map(|(id, it)| Some((id, it?))).collect())
    }
}
