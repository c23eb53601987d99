//! The webhook body of Alertmanager and Grafana.
//!
//! Only a missing `alerts` array makes a body invalid. Any other field may be absent, null or of the wrong
//! type, and one odd alert must not sink its neighbours, so this reads by hand what a derive would reject.

use std::{borrow::Cow, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::time::Time;

pub const MAX_ALERTS: usize = 50_000;
/// For labels and for annotations, in one alert.
pub(super) const MAX_LABELS: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the body is not valid JSON: {0}")]
    Syntax(serde_json::Error),
    #[error("the body is not a JSON object with an `alerts` array")]
    NoAlerts,
    #[error("the body has more than {MAX_ALERTS} alerts")]
    TooManyAlerts,
}

#[derive(Default)]
pub struct Body<'a> {
    pub(super) alerts: Vec<Alert<'a>>,
    pub(super) group_key: Text<'a>,
    pub(super) external_url: Text<'a>,
    /// The sender left alerts out, so this body cannot prove that anything has resolved.
    pub(super) truncated: bool,
    has_alerts: bool,
}

impl<'a> Body<'a> {
    pub fn parse(json: &'a str) -> Result<Self, BodyError> {
        let Loose::<Self>(body) = serde_json::from_str(json).map_err(BodyError::Syntax)?;
        if !body.has_alerts {
            Err(BodyError::NoAlerts)
        } else if body.alerts.len() > MAX_ALERTS {
            Err(BodyError::TooManyAlerts)
        } else {
            Ok(body)
        }
    }

    pub(super) fn with_alerts(&self, alerts: Vec<Alert<'a>>) -> Self {
        Self { alerts, ..*self }
    }
}

/// It only points into the body, which may hold a million labels.
#[derive(Clone, Copy, Default)]
pub(super) struct Alert<'a> {
    pub status: Text<'a>,
    pub labels: Text<'a>,
    pub annotations: Text<'a>,
    pub starts_at: Text<'a>,
    pub ends_at: Text<'a>,
    pub generator_url: Text<'a>,
}

/// Holds one pair more than the limit when there were too many.
pub(super) type Pairs<'a> = Vec<(Cow<'a, str>, Text<'a>)>;

/// Any JSON value, decoded only if it is needed.
#[derive(Clone, Copy, Default)]
pub(super) struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    /// A string's content, nothing for null, and other values as they were written.
    pub fn get(self) -> Cow<'a, str> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => plain.into(),
            Some(plain) => serde_json::from_str(self.0).map_or(plain.into(), |Key(text)| text),
            None if self.0 == "null" => "".into(),
            None => self.0.into(),
        }
    }

    /// None for anything but a time after 1970: a firing alert ends in the year 1.
    pub fn time(self) -> Option<Time> {
        self.get().parse::<jiff::Timestamp>().ok().map(Time::from).filter(|time| time.0 > 0)
    }

    /// An object's fields, and nothing for other values.
    pub fn pairs(self) -> Pairs<'a> {
        serde_json::from_str(self.0).map_or(Vec::new(), |Loose(pairs)| pairs)
    }
}

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

/// A string that borrows from the body unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// A part of the body that is read from an object or an array, and is empty when the JSON is anything else.
trait Part<'de>: Default {
    fn field<M: MapAccess<'de>>(
        &mut self,
        _name: Cow<'de, str>,
        map: &mut M,
    ) -> Result<(), M::Error> {
        map.next_value::<IgnoredAny>().map(drop)
    }

    fn items<S: SeqAccess<'de>>(items: S) -> Result<Self, S::Error> {
        IgnoredAny.visit_seq(items).map(|_| Self::default())
    }
}

impl<'de> Part<'de> for Body<'de> {
    fn field<M: MapAccess<'de>>(
        &mut self,
        name: Cow<'de, str>,
        map: &mut M,
    ) -> Result<(), M::Error> {
        match &*name {
            "alerts" => {
                let Loose::<Option<Vec<Alert>>>(alerts) = map.next_value()?;
                (self.has_alerts, self.alerts) = (alerts.is_some(), alerts.unwrap_or_default());
            }
            "groupKey" => self.group_key = map.next_value()?,
            "externalURL" => self.external_url = map.next_value()?,
            "truncatedAlerts" => {
                self.truncated = !matches!(&*map.next_value::<Text>()?.get(), "" | "0")
            }
            _ => drop(map.next_value::<IgnoredAny>()?),
        }
        Ok(())
    }
}

impl<'de> Part<'de> for Option<Vec<Alert<'de>>> {
    fn items<S: SeqAccess<'de>>(mut items: S) -> Result<Self, S::Error> {
        let mut alerts = Vec::new();
        while let Some(Loose(alert)) = items.next_element()? {
            if alerts.len() <= MAX_ALERTS {
                alerts.push(alert);
            }
        }
        Ok(Some(alerts))
    }
}

impl<'de> Part<'de> for Alert<'de> {
    fn field<M: MapAccess<'de>>(
        &mut self,
        name: Cow<'de, str>,
        map: &mut M,
    ) -> Result<(), M::Error> {
        match &*name {
            "status" => self.status = map.next_value()?,
            "labels" => self.labels = map.next_value()?,
            "annotations" => self.annotations = map.next_value()?,
            "startsAt" => self.starts_at = map.next_value()?,
            "endsAt" => self.ends_at = map.next_value()?,
            "generatorURL" => self.generator_url = map.next_value()?,
            _ => drop(map.next_value::<IgnoredAny>()?),
        }
        Ok(())
    }
}

impl<'de> Part<'de> for Pairs<'de> {
    fn field<M: MapAccess<'de>>(
        &mut self,
        name: Cow<'de, str>,
        map: &mut M,
    ) -> Result<(), M::Error> {
        let value = map.next_value()?;
        if self.is_empty() {
            self.reserve(8);
        }
        if self.len() <= MAX_LABELS {
            self.push((name, value));
        }
        Ok(())
    }
}

struct Loose<T>(T);

impl<'de, T: Part<'de>> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LooseVisitor(PhantomData)).map(Self)
    }
}

struct LooseVisitor<T>(PhantomData<T>);

macro_rules! empty_from {
    ($($visit:ident($($value:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $value)?) -> Result<T, E> {
            Ok(T::default())
        }
    )*};
}

impl<'de, T: Part<'de>> Visitor<'de> for LooseVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<T, M::Error> {
        let mut part = T::default();
        while let Some(Key(name)) = map.next_key()? {
            part.field(name, &mut map)?;
        }
        Ok(part)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<T, S::Error> {
        T::items(items)
    }

    empty_from!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
