//! Points in time as the store keeps them, and the clock that gives them.

use std::{fmt, ops::Add, sync::Arc, time::Duration};

use jiff::{
    Timestamp,
    civil::Date,
    tz::{Offset, TimeZone},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const MINUTE: Duration = Duration::from_mins(1);
pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);

/// Milliseconds since 1970. Arithmetic saturates, so no stored or configured value can overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// The system's wall clock. Decisions use the store's time instead.
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub fn before(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }

    /// Whether this time has come. One further off than `longest` was scheduled before the clock was set back.
    pub fn is_due(self, now: Self, longest: Duration) -> bool {
        self <= now || self > now + longest
    }

    /// In UTC.
    pub fn date(self) -> Date {
        Offset::UTC.to_datetime(self.timestamp()).date()
    }

    pub fn timestamp(self) -> Timestamp {
        i64::try_from(self.0)
            .ok()
            .and_then(|ms| Timestamp::from_millisecond(ms).ok())
            .unwrap_or(Timestamp::MAX)
    }
}

/// A time zone by its IANA name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone(TimeZone);

impl Zone {
    /// For messages: `2 Jan 18:17 KST`.
    pub fn clock(&self, time: Time) -> String {
        time.timestamp().to_zoned(self.0.clone()).strftime("%-d %b %H:%M %Z").to_string()
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unknown = |_| format!("`{name}` is not a time zone's name, such as Asia/Seoul");
        TimeZone::get(name.trim()).map(Self).map_err(unknown)
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.0.iana_name().unwrap_or("UTC").into()
    }
}

fn millis(span: Duration) -> u64 {
    u64::try_from(span.as_millis()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(u64::try_from(timestamp.as_millisecond()).unwrap_or(0))
    }
}

/// For people: `2027-01-02 09:17:38 UTC`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().strftime("%Y-%m-%d %H:%M:%S UTC").fmt(f)
    }
}

/// RFC 3339 in JSON, a number in the store.
impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.timestamp().serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Timestamp::deserialize(deserializer).map(Self::from)
        } else {
            u64::deserialize(deserializer).map(Self)
        }
    }
}

/// 1 s after the first failure, doubling with each further one. The caller caps it.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_millis(500).saturating_mul(2_u32.saturating_pow(failures))
}

pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

/// Reads the wall clock once and then counts monotonic time, so a jump neither ends a window nor stalls a retry.
pub fn steady_clock() -> Clock {
    let (wall, start) = (Time::now(), std::time::Instant::now());
    Arc::new(move || wall + start.elapsed())
}

/// A duration as a config gives it, such as `6h` or `1m 30s`.
pub mod written {
    use humantime_serde::Serde;
    pub use humantime_serde::serialize;
    use serde::{Deserialize, Deserializer, de::Error};

    pub fn deserialize<'de, D: Deserializer<'de>, T>(deserializer: D) -> Result<T, D::Error>
    where
        Serde<T>: Deserialize<'de>,
    {
        let text = Option::<String>::deserialize(deserializer)?;
        if text.as_ref().is_some_and(|text| text.contains('M')) {
            return Err(Error::custom("M could be minutes or months; write m for minutes"));
        }
        humantime_serde::deserialize(serde_json::Value::from(text)).map_err(Error::custom)
    }
}
