//! The cost page, and its download.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{StatusCode, Uri, header},
    response::IntoResponse,
};
use serde_json::json;
use strum::VariantNames;

use super::{Answer, Page, PageParams, Params, Problem, api, choices, show};
use crate::{
    engine::records::Dimension,
    history::{Cost, Period},
    pipeline::Relay,
    time::DAY,
};

const MAX_ROWS: usize = 200;
const PERIODS: [(u16, &str); 3] = [(1, "Today"), (7, "7 days"), (30, "30 days")];

impl Page {
    pub(super) fn cost(cost: &Cost, period: Period) -> Self {
        let dimensions = choices(Dimension::VARIANTS, &cost.by.to_string());
        let most_usd = cost.rows.iter().map(|row| row.totals.usd).fold(0.0, f64::max);
        let mut cost = cost.clone();
        let left_out = cost.rows.len().saturating_sub(MAX_ROWS);
        if cost.by == Dimension::Day {
            cost.rows.reverse();
        }
        cost.rows.truncate(MAX_ROWS);
        let (from, to) = (cost.since.date(), cost.until.before(DAY).date());
        let is_rolling = period == Period::last_days(period.days);
        let query = if is_rolling {
            format!("days={}", period.days)
        } else {
            format!("from={from}&to={to}")
        };
        let periods = PERIODS.map(|(days, name)| {
            json!({"days": days, "name": name, "is_chosen": period == Period::last_days(days)})
        });
        let data = json!({
            "days": cost.until.since(cost.since).as_secs() / DAY.as_secs(),
            "kept_from": cost.kept_since.map(|day| day.date().to_string()),
            "from": from.to_string(), "to": to.to_string(), "period": query, "periods": periods,
            "cost": cost, "dimensions": dimensions, "most_usd": most_usd, "left_out": left_out,
        });
        Self::new("cost", data)
    }
}

pub async fn page(
    relay: State<Arc<Relay>>,
    uri: Uri,
    PageParams(params, notes): PageParams,
) -> Answer {
    let period = params.period;
    let Json(cost) = api::cost(relay.clone(), params).await?;
    show(&relay, &uri, Page::cost(&cost, period).with_notes(&notes))
}

pub async fn download(
    relay: State<Arc<Relay>>,
    params: Params,
) -> Result<impl IntoResponse, Problem> {
    let Json(cost) = api::cost(relay, params).await?;
    let csv =
        cost.to_csv().map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let name = format!(
        "cost-by-{}-{}-to-{}.csv",
        cost.by,
        cost.since.date(),
        cost.until.before(DAY).date()
    );
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    Ok((headers, csv))
}
