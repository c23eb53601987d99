//! Mail: composed once, then handed to an SMTP server or written to a folder.

mod compose;
mod config;
mod directory;
mod login;
mod oauth;
mod replies;
mod smtp;
mod stalls;

use std::path::PathBuf;

pub use compose::{Parts, compose, escapes_clipping};
pub use config::{MailConfig, OauthConfig, SmtpConfig, Tls};
use smtp::Smtp;
use tokio_util::sync::CancellationToken;

use super::channels::retry;
use crate::{
    fault::{Fault, Faults},
    policy::Address,
    report::Sent,
};

pub enum Mailer {
    Smtp(Box<Smtp>),
    Directory(PathBuf),
}

impl Mailer {
    pub fn new(config: &MailConfig) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        faults.require(
            (1..=100).contains(&config.max_connections),
            "mail.max_connections",
            "must be from 1 to 100",
        );
        faults.require(
            config.max_per_minute != Some(0),
            "mail.max_per_minute",
            "must be at least 1; leave it out for no limit",
        );
        let mailer = faults.keep(match (&config.smtp, &config.directory) {
            (Some(smtp), None) => Smtp::new(config, smtp).map(|smtp| Self::Smtp(smtp.into())),
            (None, Some(folder)) => Ok(Self::Directory(folder.clone())),
            _ => Err(Fault::at_key("mail", "give either mail.smtp or mail.directory").into()),
        });
        match mailer {
            Some(mailer) => faults.or(mailer),
            None => Err(faults),
        }
    }

    pub async fn send(
        &self,
        key: &str,
        to: &Address,
        content: &str,
        stop: &CancellationToken,
    ) -> Sent {
        let sent = match self {
            Self::Smtp(smtp) => smtp.send(to, content, stop).await,
            Self::Directory(folder) => directory::write(folder, key, content).await.map_err(retry),
        };
        sent.err().unwrap_or_else(|| Sent::Accepted { anchor: compose::anchor_of(content) })
    }

    pub async fn probe(&self, recipients: &[&Address]) -> Result<String, String> {
        match self {
            Self::Smtp(smtp) => smtp.probe(recipients).await,
            Self::Directory(folder) => directory::probe(folder).await,
        }
    }
}
