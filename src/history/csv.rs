//! Cost as cells, for tables and spreadsheets.

use super::cost::{Cost, CostRow};
use crate::text::one_line;

impl CostRow {
    pub const COLUMNS: [&str; 9] = [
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

    /// In the order of [`Self::COLUMNS`], with dollars to this many `places`.
    pub fn figures(&self, places: usize) -> [String; 9] {
        let totals = &self.totals;
        [
            totals.alerts.to_string(),
            totals.runs.to_string(),
            totals.runs_saved.to_string(),
            totals.input_tokens.to_string(),
            totals.output_tokens.to_string(),
            format!("{:.places$}", totals.usd),
            totals.tool_calls.to_string(),
            totals.failed_calls.to_string(),
            totals.wasted_calls.to_string(),
        ]
    }
}

impl Cost {
    /// It has no total, which a spreadsheet would add in again.
    pub fn to_csv(&self) -> anyhow::Result<String> {
        // Quoted, a name stays one cell where `;` is the separator too.
        let mut writer = csv::WriterBuilder::new()
            .quote_style(csv::QuoteStyle::NonNumeric)
            .from_writer(Vec::new());
        writer.write_record([&*self.by.to_string()].into_iter().chain(CostRow::COLUMNS))?;
        for row in &self.rows {
            let name = as_text_cell(row.name.as_deref().unwrap_or_default());
            writer.write_record([name].into_iter().chain(row.figures(6)))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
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
