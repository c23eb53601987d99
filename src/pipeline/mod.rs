//! The three stages, which meet only in the store: intake, investigate and deliver.

mod checks;
mod cron;
mod deliver;
mod forecast;
mod health;
mod intake;
mod investigate;
mod investigator;
mod settings;
mod upkeep;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use arc_swap::ArcSwap;
use tokio::sync::{SetOnce, watch};
use tokio_util::sync::CancellationToken;

pub use self::{
    checks::{Check, CheckConfig},
    forecast::{Batch, Estimate, Forecast, Forecaster, LeftOut},
    health::{HealthProblem, ProblemKind},
    intake::{Receipt, Refusal},
    investigator::{Investigator, Job, Update},
    settings::{ScopeConfig, Settings},
    upkeep::unknown_models,
};
use crate::{
    cluster::{Cluster, Reading},
    engine::{Engine, Tally},
    history::History,
    holmes::Holmes,
    metrics::Metrics,
    notify::Channels,
    policy::Switch,
    store::StoreError,
    time::Time,
};

/// With several replicas, one that has lost sight of the switch must not act on an old state.
const MAX_SWITCH_AGE: Duration = Duration::from_secs(60);
/// How often a stage looks for work that nobody has told it of.
const POLL: Duration = Duration::from_millis(500);

/// What the stages share.
pub struct Relay {
    pub engine: Engine,
    pub history: History,
    pub metrics: Arc<Metrics>,
    settings: ArcSwap<Settings>,
    channels: ArcSwap<Channels>,
    reading: watch::Receiver<Reading>,
    /// Set at the start, or by the first reload that needs it.
    pub cluster: SetOnce<Cluster>,
    holmes: Holmes,
    parsing: tokio::sync::Semaphore,
    tally: Mutex<Tally>,
    reloaded: tokio::sync::Notify,
    health: health::Health,
    /// Before it was ready, so that no check's time passes unseen while the stages start.
    started: Time,
}

/// A stop comes in two steps: no new work is taken, and then what is still running is interrupted.
#[derive(Clone, Default)]
pub struct Stop {
    pub drain: CancellationToken,
    pub interrupt: CancellationToken,
}

impl Relay {
    pub fn new(
        settings: Settings,
        channels: Channels,
        engine: Engine,
        metrics: Arc<Metrics>,
        reading: watch::Receiver<Reading>,
        cluster: Option<Cluster>,
    ) -> Self {
        Self {
            history: History(engine.clone()),
            engine,
            metrics,
            settings: ArcSwap::from_pointee(settings),
            channels: ArcSwap::from_pointee(channels),
            reading,
            cluster: SetOnce::new_with(cluster),
            holmes: Holmes::new(),
            parsing: tokio::sync::Semaphore::new(intake::PARSED_BYTES as usize),
            tally: Mutex::default(),
            reloaded: tokio::sync::Notify::new(),
            health: health::Health::default(),
            started: Time::now(),
        }
    }

    /// Runs every stage but intake, until `stop` has ended them.
    pub async fn run(self: Arc<Self>, stop: Stop) {
        tokio::join!(
            investigate::run(&self, &stop),
            deliver::run(&self, &stop),
            stop.drain.run_until_cancelled(checks::run(&self)),
            stop.drain.run_until_cancelled(upkeep::run(&self)),
        );
        self.save_tally().await;
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.load_full()
    }

    /// Work in progress keeps the settings that it started with.
    pub fn reload(&self, settings: Settings, channels: Option<Channels>) {
        self.engine.set_policy(settings.policy.clone());
        self.settings.store(Arc::new(settings));
        if let Some(channels) = channels {
            self.channels.store(Arc::new(channels));
        }
        self.reloaded.notify_one();
        self.health.reloaded.notify_one();
    }

    /// None while it is unknown.
    pub fn switch(&self) -> Option<Switch> {
        let reading = self.reading.borrow();
        let is_stale =
            self.engine.store.is_shared() && reading.confirmed.elapsed() > MAX_SWITCH_AGE;
        reading.switch.clone().filter(|_| !is_stale)
    }

    /// Why it cannot take alerts, if it cannot.
    pub fn unready(&self) -> Option<Refusal> {
        if self.switch().is_none() {
            Some(Refusal::SwitchUnknown)
        } else {
            (!self.engine.store.is_up())
                .then(|| StoreError::Unavailable("see the log".into()).into())
        }
    }
}

/// Repeats a store operation until the store is back: what has been paid for or sent must be recorded.
async fn retry_until_stored<R, F: Future<Output = Result<R, StoreError>>>(
    operation: impl Fn() -> F,
) -> Option<R> {
    loop {
        match operation().await {
            Err(StoreError::Unavailable(_)) => tokio::time::sleep(POLL).await,
            result => return result.ok(),
        }
    }
}

/// A result may wait for the store's lock for longer than a lease lasts, and must not be taken over meanwhile.
async fn while_renewing<R>(save: impl Future<Output = R>, renew: impl Future) -> R {
    let mut save = std::pin::pin!(save);
    tokio::select! {
        biased;
        result = &mut save => result,
        _ = renew => save.await,
    }
}
