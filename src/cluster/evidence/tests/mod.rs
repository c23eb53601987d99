mod changes;
mod logs;
mod masks;
mod symptoms;

use super::log::{Tail, condense};
use crate::{
    report::{Facts, LogFacts},
    time::Time,
};

const START: Time = Time(1_798_880_000_000);

/// The facts of a failing container that wrote these lines, one a second, just before they were read.
fn logged(text: &str, has_ended: bool) -> Facts {
    let at = |place: usize| Time(START.0 + 1000 * place as u64);
    let lines = text.lines().enumerate();
    let stamped: Vec<_> =
        lines.map(|(place, line)| format!("{} {line}", at(place).timestamp())).collect();
    let entries = condense(&Tail::of(&stamped.join("\n")));
    let log = LogFacts { has_ended, is_failing: true, entries, ..LogFacts::default() };
    Facts { read_at: at(stamped.len()), logs: vec![log], ..Facts::default() }
}
