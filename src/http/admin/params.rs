//! What a request asks for, in its query and its path. The API and the pages take the same.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
};
use strum::VariantNames;

use super::Problem;
use crate::{
    engine::records::{Dimension, Outcome},
    history::Search,
};

#[derive(Debug)]
pub struct Params {
    pub search: Search,
    /// The search as it was typed into a page.
    pub q: String,
    pub outcome: Option<&'static str>,
    pub before: Option<u64>,
    pub limit: Option<usize>,
    pub by: Dimension,
    pub days: u16,
    pub min_runs: u64,
    pub release: bool,
}

impl Params {
    pub fn parse(query: &str) -> Result<Self, String> {
        let mut params = Self {
            search: Search::default(),
            q: String::new(),
            outcome: None,
            before: None,
            limit: None,
            by: Dimension::Day,
            days: 30,
            min_runs: 3,
            release: false,
        };
        let mut filters = Vec::new();
        // A form sends the fields that were left empty too.
        let pairs = url::form_urlencoded::parse(query.as_bytes()).filter(|it| !it.1.is_empty());
        for (name, value) in pairs {
            let wrong = |expected: String| format!("`{name}` must be {expected}");
            let one_of = |names: &[&str]| wrong(format!("one of {}", names.join(", ")));
            match &*name {
                "filter" => filters.push(value),
                "q" => params.q = value.into(),
                "outcome" => {
                    let known = Outcome::VARIANTS.iter().find(|known| **known == value);
                    params.outcome = Some(*known.ok_or_else(|| one_of(Outcome::VARIANTS))?);
                }
                "by" => params.by = value.parse().map_err(|_| one_of(Dimension::VARIANTS))?,
                "before" => params.before = Some(value.parse().map_err(|_| wrong("an id".into()))?),
                "limit" => params.limit = Some(within(&value, 1..=100).map_err(wrong)?),
                "days" => params.days = within(&value, 1..=3650).map_err(wrong)?,
                "min_runs" => params.min_runs = within(&value, 1..=1_000_000).map_err(wrong)?,
                "release" => {
                    params.release = value.parse().map_err(|_| one_of(&["true", "false"]))?;
                }
                _ => return Err(format!("there is no parameter `{name}`")),
            }
        }
        let terms = filters.iter().map(|filter| &**filter).chain(Search::terms_of(&params.q));
        params.search = Search::parse(terms)?;
        Ok(params)
    }
}

fn within<T: FromStr + PartialOrd + Display>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("a number from {} to {}", range.start(), range.end()))
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Self::parse(parts.uri.query().unwrap_or_default()).map_err(Problem::bad_request)
    }
}

/// The investigation that the path names.
pub struct Id(pub u64);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let id = Path::from_request_parts(parts, state).await.map(|Path(id)| Self(id));
        id.map_err(|_| Problem::bad_request("an investigation's id is a number"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_parameter_is_named() {
        let cause = |query| Params::parse(query).unwrap_err();
        assert_eq!(cause("limit=0"), "`limit` must be a number from 1 to 100");
        assert_eq!(cause("by=team"), "`by` must be one of day, namespace, alert, model");
        assert_eq!(cause("namespace=shop"), "there is no parameter `namespace`");
        assert!(cause("q=pod%3D~%22(%22").starts_with("bad matcher `pod=~\"(\"`"));
    }

    #[test]
    fn an_empty_form_asks_for_everything() {
        assert_eq!(Params::parse("q=&outcome=").unwrap().outcome, None);
    }
}
