//! The overview's chart: alerts, runs and spend over the same days.
//!
//! Each has its own scale, since there can be a thousand alerts to a run. Places are percentages, so the bars
//! stretch with the page and the text does not.

use compact_str::ToCompactString;
use serde::Serialize;

use super::helpers::{dollars, grouped};
use crate::{
    engine::records::Totals,
    history::Cost,
    time::{DAY, Time},
};

pub const DAYS: u16 = 30;
const DAYS_BETWEEN_LABELS: usize = 7;
/// The share of a day's width that its bar takes.
const BAR_WIDTH: f64 = 0.7;
/// So that a small day differs from an empty one.
const LEAST_HEIGHT: f64 = 2.0;

#[derive(Serialize)]
pub struct Chart {
    days: u16,
    series: [Series; 3],
    labels: Vec<Label>,
}

#[derive(Serialize)]
struct Series {
    name: &'static str,
    total: String,
    /// The value at the top of its scale; none if every day is empty.
    peak: Option<String>,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    x: String,
    y: String,
    width: String,
    height: String,
    title: String,
}

#[derive(Serialize)]
struct Label {
    x: String,
    text: String,
}

fn percent(value: f64) -> String {
    format!("{value:.2}%")
}

impl Chart {
    /// `cost` is by day.
    pub fn new(cost: &Cost, now: Time) -> Self {
        let day = |back: u16| {
            let date = now.before(DAY * back.into()).date();
            let row = cost.rows.iter().find(|row| row.name == Some(date.to_compact_string()));
            (date.strftime("%b %-d").to_string(), row.map(|row| row.totals).unwrap_or_default())
        };
        let days: Vec<_> = (0..DAYS).rev().map(day).collect();
        let slot = 100.0 / f64::from(DAYS);
        let series = |name, value: fn(&Totals) -> f64, write: fn(f64) -> String| {
            let peak = days.iter().map(|(_, totals)| value(totals)).fold(0.0, f64::max);
            let used = days.iter().enumerate().filter(|(_, (_, totals))| value(totals) > 0.0);
            let bars = used.map(|(index, (date, totals))| {
                let height = (value(totals) / peak * 100.0).max(LEAST_HEIGHT);
                Bar {
                    x: percent((index as f64 + (1.0 - BAR_WIDTH) / 2.0) * slot),
                    y: percent(100.0 - height),
                    width: percent(BAR_WIDTH * slot),
                    height: percent(height),
                    title: format!("{date}: {}", write(value(totals))),
                }
            });
            let total = write(value(&cost.total.totals));
            Series { name, total, peak: (peak > 0.0).then(|| write(peak)), bars: bars.collect() }
        };
        let whole = |count| grouped(count as u64);
        let labels = days.iter().enumerate().rev().step_by(DAYS_BETWEEN_LABELS);
        Self {
            days: DAYS,
            series: [
                series("alerts", |totals| totals.alerts as f64, whole),
                series("runs", |totals| totals.runs as f64, whole),
                series("spend", |totals| totals.usd, dollars),
            ],
            labels: labels
                .map(|(index, (date, _))| Label {
                    x: percent((index as f64 + 0.5) * slot),
                    text: date.clone(),
                })
                .collect(),
        }
    }
}
