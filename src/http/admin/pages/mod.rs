//! The pages: the API's answers through the templates under `templates/pages/`.

mod actions;
mod chart;
mod cost;
mod helpers;
mod samples;
mod templates;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, Uri, header},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};
use strum::VariantNames;

pub use self::templates::load_pages;
use self::{chart::Chart, templates::Page};
use super::{
    Problem,
    api::{self, RelayStatus},
    params::{Id, PageParams, Params, delivery_names},
};
use crate::{
    engine::records::{DeliveryState, Dimension, Outcome},
    history::{ActionState, Cost, DeliveryFilter, Detail, Filter, Listed, Period, Search, Why},
    pipeline::{ProblemKind, Relay},
    report::{Call, Report},
};

const LATEST: usize = 6;

type Answer = Result<Html<String>, Problem>;

pub fn routes() -> Router<Arc<Relay>> {
    Router::new()
        .route("/", get(overview))
        .route("/investigations", get(investigations))
        .route("/investigations/{id}", get(investigation))
        .route("/investigations/{id}/resend", post(actions::resend))
        .route("/investigations/{id}/retry", post(actions::retry))
        .route("/why", get(why))
        .route("/cost", get(cost::page))
        .route("/cost.csv", get(cost::download))
        .route("/style.css", get(style))
}

impl Page {
    fn overview(status: &RelayStatus, cost: &Cost, latest: &Listed) -> Self {
        let chart = Chart::new(cost, status.store.now);
        let has = |kinds: &[ProblemKind]| status.problems.iter().any(|it| kinds.contains(&it.kind));
        let has = json!({
            "given_up": has(&[ProblemKind::DeliveriesGivenUp]),
            "failing": has(&[ProblemKind::DeliveriesFailing]),
            "refused": has(&[ProblemKind::RecipientRefused]),
            "old_queue": has(&[ProblemKind::QueueOld]),
            "no_holmes": has(&[ProblemKind::HolmesFailing]),
            "low_budget": has(&[ProblemKind::BudgetLow]),
            "no_budget": has(&[ProblemKind::BudgetSpent]),
        });
        let data = json!({"status": status, "has": has, "total": cost.total, "chart": chart, "list": latest});
        Self::new("overview", data)
    }

    /// In place of the overview, while the store is away.
    fn health(status: &RelayStatus) -> Self {
        Self::new("problem", json!({"title": "Overview", "status": status}))
    }

    fn investigations(q: &str, filter: Filter, is_first: bool, list: &Listed) -> Self {
        let outcome = filter.outcome.unwrap_or_default();
        let delivery = filter.delivery.map(DeliveryFilter::name).unwrap_or_default();
        let fields = [("q", q), ("outcome", outcome), ("delivery", delivery)];
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let data = json!({
            "q": q, "query": query, "is_first": is_first, "list": list,
            "is_search": fields.iter().any(|(_, value)| !value.is_empty()),
            "outcomes": choices(Outcome::VARIANTS, outcome),
            "deliveries": choices(&delivery_names(), delivery),
        });
        Self::new("investigations", data)
    }

    fn investigation(detail: &Detail, watch: bool) -> Self {
        let is_unsupported = detail.report.as_ref().is_some_and(|it| it.audit.is_unsupported());
        let calls = detail.report.iter().flat_map(|report| &report.audit.calls);
        let findings: Vec<_> = calls.map(Call::finding).collect();
        let cuts = detail.report.iter().flat_map(Report::cuts);
        let cuts: Vec<_> = cuts
            .map(|(cut, rule)| json!({"line": cut.line, "name": cut.name, "rule": rule}))
            .collect();
        let said = detail.last_action.as_ref().map_or("", |action| &action.text);
        let mut failed = Vec::from_iter(&detail.summary.deliveries);
        failed.retain(|it| it.state > DeliveryState::Waiting && !said.contains(&it.text));
        let is_under_way =
            detail.last_action.as_ref().is_some_and(|it| it.state == ActionState::UnderWay);
        let data = json!({
            "investigation": detail, "is_unsupported": is_unsupported, "findings": findings, "cuts": cuts,
            "failed_deliveries": failed, "reloads": watch && is_under_way,
        });
        Self::new("investigation", data)
    }

    fn why(q: &str, why: &Why) -> Self {
        Self::new("why", json!({"q": q, "why": why}))
    }

    fn problem(Problem { status, cause }: &Problem) -> Self {
        Self::new("problem", json!({"title": status.canonical_reason(), "cause": cause}))
    }
}

fn choices(names: &[&str], chosen: &str) -> Vec<Value> {
    names.iter().map(|name| json!({"name": name, "is_chosen": *name == chosen})).collect()
}

fn show(relay: &Relay, uri: &Uri, page: Page) -> Answer {
    let html = page.render(&relay.settings().pages, uri.path());
    html.map(Html).map_err(|fault| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, fault))
}

/// If its own template fails too, the problem is shown as the API gives it.
pub fn problem(relay: &Relay, uri: &Uri, problem: &Problem) -> Response {
    let page = show(relay, uri, Page::problem(problem));
    (problem.status, page.map_err(|_| problem.clone())).into_response()
}

async fn overview(
    relay: State<Arc<Relay>>,
    uri: Uri,
    PageParams(params, notes): PageParams,
) -> Result<Response, Problem> {
    let (store, problems) = relay.health().await;
    let status = RelayStatus::new(&relay, store.clone().unwrap_or_default(), problems);
    if store.is_err() {
        return Ok((StatusCode::SERVICE_UNAVAILABLE, show(&relay, &uri, Page::health(&status))?)
            .into_response());
    }
    let params = Params { by: Dimension::Day, period: Period::last_days(chart::DAYS), ..params };
    let Json(cost) = api::cost(relay.clone(), params).await?;
    let latest = relay.history.investigations(&Search::default(), None, None, LATEST).await?;
    Ok(show(&relay, &uri, Page::overview(&status, &cost, &latest).with_notes(&notes))?
        .into_response())
}

async fn investigations(
    relay: State<Arc<Relay>>,
    uri: Uri,
    PageParams(params, notes): PageParams,
) -> Answer {
    let (q, filter, is_first) = (params.q.clone(), params.filter, params.before.is_none());
    let is_bad = params.search.is_none();
    let list = if is_bad {
        Listed::default()
    } else {
        api::investigations(relay.clone(), params).await?.0
    };
    show(
        &relay,
        &uri,
        Page::investigations(&q, filter, is_first, &list)
            .with_notes(&notes)
            .with_bad_search(is_bad),
    )
}

async fn investigation(
    relay: State<Arc<Relay>>,
    uri: Uri,
    id: Id,
    PageParams(params, notes): PageParams,
) -> Answer {
    let Json(detail) = api::investigation(relay.clone(), id).await?;
    show(&relay, &uri, Page::investigation(&detail, params.watch).with_notes(&notes))
}

async fn why(relay: State<Arc<Relay>>, uri: Uri, PageParams(params, notes): PageParams) -> Answer {
    let (q, is_bad) = (params.q.clone(), params.search.is_none());
    let why = if is_bad { Why::default() } else { api::why(relay.clone(), params).await?.0 };
    show(&relay, &uri, Page::why(&q, &why).with_notes(&notes).with_bad_search(is_bad))
}

async fn style(State(relay): State<Arc<Relay>>) -> Result<impl IntoResponse, Problem> {
    let css = templates::style(&relay.settings().pages)
        .map_err(|fault| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, fault))?;
    Ok(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], css))
}
