//! The pages: the API's answers through the templates under `templates/pages/`.

mod chart;
mod helpers;
mod samples;
mod templates;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, Uri, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde_json::{Value, json};
use strum::VariantNames;

pub use self::templates::load_pages;
use self::{chart::Chart, templates::Page};
use super::{
    Problem,
    api::{self, RelayStatus},
    params::{Id, Params},
};
use crate::{
    engine::records::{Dimension, Outcome},
    history::{Cost, Detail, Listed, Search, Why},
    pipeline::Relay,
    report::{Call, Report},
};

const LATEST: usize = 6;
const MAX_COST_ROWS: usize = 200;

type Answer = Result<Html<String>, Problem>;

pub fn routes() -> Router<Arc<Relay>> {
    Router::new()
        .route("/", get(overview))
        .route("/investigations", get(investigations))
        .route("/investigations/{id}", get(investigation))
        .route("/investigations/{id}/resend", post(resend))
        .route("/investigations/{id}/retry", post(retry))
        .route("/why", get(why))
        .route("/cost", get(cost))
        .route("/style.css", get(style))
}

impl Page {
    fn overview(status: &RelayStatus, cost: &Cost, latest: &Listed) -> Self {
        let chart = Chart::new(cost, status.store.now);
        let data = json!({"status": status, "total": cost.total, "chart": chart, "list": latest});
        Self::new("overview", data)
    }

    fn investigations(q: &str, outcome: Option<&str>, is_first: bool, list: &Listed) -> Self {
        let outcomes = choices(Outcome::VARIANTS, outcome.unwrap_or_default());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("q", q), ("outcome", outcome.unwrap_or_default())])
            .finish();
        let is_search = !q.is_empty() || outcome.is_some();
        let data = json!({
            "q": q, "outcomes": outcomes, "query": query, "is_search": is_search, "is_first": is_first, "list": list,
        });
        Self::new("investigations", data)
    }

    fn investigation(detail: &Detail) -> Self {
        let is_unsupported = detail.report.as_ref().is_some_and(|it| it.audit.is_unsupported());
        let calls = detail.report.iter().flat_map(|report| &report.audit.calls);
        let findings: Vec<_> = calls.map(Call::finding).collect();
        let cuts = detail.report.iter().flat_map(Report::cuts);
        let cuts: Vec<_> = cuts
            .map(|(cut, rule)| json!({"line": cut.line, "name": cut.name, "rule": rule}))
            .collect();
        let data = json!({"investigation": detail, "is_unsupported": is_unsupported, "findings": findings, "cuts": cuts});
        Self::new("investigation", data)
    }

    fn why(q: &str, why: &Why) -> Self {
        Self::new("why", json!({"q": q, "why": why}))
    }

    fn cost(cost: &Cost, days: u16) -> Self {
        let dimensions = choices(Dimension::VARIANTS, &cost.by.to_string());
        let most_usd = cost.rows.iter().map(|row| row.totals.usd).fold(0.0, f64::max);
        let mut cost = cost.clone();
        let left_out = cost.rows.len().saturating_sub(MAX_COST_ROWS);
        if cost.by == Dimension::Day {
            cost.rows.reverse();
        }
        cost.rows.truncate(MAX_COST_ROWS);
        let data = json!({
            "cost": cost, "days": days, "dimensions": dimensions, "most_usd": most_usd, "left_out": left_out,
        });
        Self::new("cost", data)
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

async fn overview(relay: State<Arc<Relay>>, uri: Uri, params: Params) -> Answer {
    let Json(status) = api::status(relay.clone()).await?;
    let params = Params { by: Dimension::Day, days: chart::DAYS, ..params };
    let Json(cost) = api::cost(relay.clone(), params).await?;
    let latest = relay.history.investigations(&Search::default(), None, None, LATEST).await?;
    show(&relay, &uri, Page::overview(&status, &cost, &latest))
}

async fn investigations(relay: State<Arc<Relay>>, uri: Uri, params: Params) -> Answer {
    let (q, outcome, is_first) = (params.q.clone(), params.outcome, params.before.is_none());
    let Json(list) = api::investigations(relay.clone(), params).await?;
    show(&relay, &uri, Page::investigations(&q, outcome, is_first, &list))
}

async fn investigation(relay: State<Arc<Relay>>, uri: Uri, id: Id) -> Answer {
    let Json(detail) = api::investigation(relay.clone(), id).await?;
    show(&relay, &uri, Page::investigation(&detail))
}

async fn why(relay: State<Arc<Relay>>, uri: Uri, params: Params) -> Answer {
    let q = params.q.clone();
    let Json(why) = api::why(relay.clone(), params).await?;
    show(&relay, &uri, Page::why(&q, &why))
}

async fn cost(relay: State<Arc<Relay>>, uri: Uri, params: Params) -> Answer {
    let days = params.days;
    let Json(cost) = api::cost(relay.clone(), params).await?;
    show(&relay, &uri, Page::cost(&cost, days))
}

async fn resend(relay: State<Arc<Relay>>, Id(id): Id, params: Params) -> Result<Redirect, Problem> {
    api::resend(relay, Id(id), params).await.map(|_| back_to(id))
}

async fn retry(relay: State<Arc<Relay>>, Id(id): Id) -> Result<Redirect, Problem> {
    api::retry(relay, Id(id)).await.map(|_| back_to(id))
}

/// Its timeline now says what was done.
fn back_to(id: u64) -> Redirect {
    Redirect::to(&format!("../{id}#timeline"))
}

async fn style(State(relay): State<Arc<Relay>>) -> Result<impl IntoResponse, Problem> {
    let css = templates::style(&relay.settings().pages)
        .map_err(|fault| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, fault))?;
    Ok(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], css))
}
