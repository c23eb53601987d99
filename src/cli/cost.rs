//! `cost`: what was spent and saved.

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use reqwest::Method;
use strum::VariantNames;

use super::{admin_client::AdminClient, output};
use crate::{
    engine::records::Dimension,
    history::{self, CostRow},
    text::one_line,
};

const EXAMPLES: &str = "Examples:
  holmes-relay cost
  holmes-relay cost --by alert --days 7
  holmes-relay cost --by namespace --output csv > cost.csv";

const COLUMNS: [&str; 9] = [
    "alerts",
    "runs",
    "runs_saved",
    "input_tokens",
    "output_tokens",
    "usd",
    "tool_calls",
    "failed_calls",
    "wasted_calls",
];

/// Show alerts, runs, tokens, dollars and tool calls
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Cost {
    /// What a row stands for
    #[arg(long, default_value = "day", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Dimension::VARIANTS).try_map(|it| it.parse::<Dimension>()))]
    by: Dimension,
    /// How many UTC days to count, ending with today
    #[arg(long, default_value_t = 30)]
    days: u16,
    #[command(flatten)]
    relay: AdminClient,
    /// The form of the output
    #[arg(short, long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    Csv,
}

impl Cost {
    pub async fn run(self) -> anyhow::Result<()> {
        let query = [("by", self.by.to_string()), ("days", self.days.to_string())];
        let cost = self.relay.ask(Method::GET, "cost", &query).await?;
        Ok(match self.output {
            Format::Text => output::print(&table(&cost)),
            Format::Json => output::print_json(&cost),
            Format::Csv => output::print(&csv(&cost)?),
        }?)
    }
}

/// In the order of [`COLUMNS`], with dollars to this many `places`.
fn figures(CostRow { totals, runs_saved, .. }: &CostRow, places: usize) -> [String; 9] {
    [
        totals.alerts.to_string(),
        totals.runs.to_string(),
        runs_saved.to_string(),
        totals.input_tokens.to_string(),
        totals.output_tokens.to_string(),
        format!("{:.places$}", totals.usd),
        totals.tool_calls.to_string(),
        totals.failed_calls.to_string(),
        totals.wasted_calls.to_string(),
    ]
}

fn table(cost: &history::Cost) -> String {
    let by = cost.by.to_string();
    let header = [&*by].into_iter().chain(COLUMNS).map(|it| it.replace('_', " ").to_uppercase());
    let header: Vec<_> = header.collect();
    let has_small = cost.rows.iter().any(|row| row.totals.usd > 0.0 && row.totals.usd < 0.01);
    let places = if has_small { 4 } else { 2 };
    let rows = cost.rows.iter().map(|row| (row.name.as_deref().unwrap_or("(none)"), row));
    let rows = (rows.chain([("(total)", &cost.total)]))
        .map(|(name, row)| [name.to_owned()].into_iter().chain(figures(row, places)));
    output::table(&header.iter().map(String::as_str).collect::<Vec<_>>(), rows)
}

/// It has no total, which a spreadsheet would add in again.
fn csv(cost: &history::Cost) -> anyhow::Result<String> {
    // Quoted, a name stays one cell where `;` is the separator too.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record([&*cost.by.to_string()].into_iter().chain(COLUMNS))?;
    for row in &cost.rows {
        let name = as_text_cell(row.name.as_deref().unwrap_or_default());
        writer.write_record([name].into_iter().chain(figures(row, 6)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet runs a cell that starts with `=`, `+`, `-`, `@` or their like, but not after an apostrophe.
fn as_text_cell(name: &str) -> String {
    let name = one_line(name);
    if name.starts_with(|c: char| !c.is_alphanumeric()) { format!("'{name}") } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_becomes_a_formula() {
        for name in ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1", " =1", "\u{ff1d}1"] {
            assert!(as_text_cell(name).starts_with('\''), "{name:?}");
        }
        assert_eq!(["결제", "2027-01-02", ""].map(as_text_cell), ["결제", "2027-01-02", ""]);
    }
}
