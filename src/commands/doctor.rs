//! `outlay doctor`: checks an installation, and says how to mend what is wrong. It changes nothing and spends nothing.

use std::{net::TcpListener, process::ExitCode, time::SystemTime};

use anyhow::Result;
use outlay_admin::{
    CATALOG_LIFE,
    wire::{Check, Health, StoreStatus},
};
use outlay_core::{DAY, Timestamp};
use outlay_store::{Postgres, Sqlite};
use reqwest::Method;
use serde::de::IgnoredAny;
use tokio::task::spawn_blocking;

use super::{
    serve::Sources,
    support::{Client, Output},
};
use crate::{
    admin_access::{self, AdminAccess},
    config::{CatalogFile, Config, StoreLocation},
};

#[derive(clap::Args)]
#[command(
    after_help = "Without options it checks the gateway that is running, or else what `outlay serve` would start.

Examples:
  outlay doctor
  outlay doctor --config outlay.toml"
)]
pub struct Doctor {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    output: Output,
}

impl Doctor {
    pub async fn run(self) -> Result<ExitCode> {
        let mut checks = match running_gateway().await {
            Some(Ok(gateway)) if !self.sources.are_given() => check_running(gateway).await,
            Some(Err(check)) if !self.sources.are_given() && admin_access::is_named() => vec![check],
            gateway => check_next_start(&self.sources, gateway).await?,
        };
        checks.push(check_catalog());
        self.output.show(&checks, |checks| describe(checks))?;
        Ok(ExitCode::from(u8::from(checks.iter().any(|check| check.health == Health::Failed))))
    }
}

struct Running {
    url: String,
    client: Client,
}

/// `None` if nothing says that there is one.
async fn running_gateway() -> Option<Result<Running, Check>> {
    let reach = async {
        let (AdminAccess { url, .. }, client) = (AdminAccess::find()?, Client::find()?);
        // Unlike the other routes, this one answers while the store is down.
        client.reply(client.request(Method::GET, "openapi.json")).await?;
        anyhow::Ok(Running { url, client })
    };
    let remedy = "Start the gateway, or correct OUTLAY_ADMIN_URL and OUTLAY_ADMIN_TOKEN.";
    let is_expected = admin_access::is_named() || AdminAccess::find().is_ok();
    is_expected.then_some(reach.await.map_err(|error| Check::failed("gateway", format!("{error:#}"), remedy)))
}

/// The gateway is asked, since this shell may have none of its settings and keys.
async fn check_running(Running { url, client }: Running) -> Vec<Check> {
    let store = match client.get::<StoreStatus>("store").await {
        // A listing waits for the books to have all that the journal has.
        Ok(StoreStatus { rollback: None, .. }) => match client.get::<IgnoredAny>("events?limit=1").await {
            Ok(_) => Check::ok("store", "it admits calls"),
            Err(error) => Check::failed(
                "store",
                format!("{error:#}"),
                "The gateway's log names the cause. Free some disk space, or restore a damaged store from a backup.",
            ),
        },
        Ok(_) => Check::failed(
            "store",
            "the database lost commits, so no call is admitted",
            "Run `outlay store status`, make the lost changes again, and run `outlay store accept-rollback`.",
        ),
        Err(error) => {
            Check::failed("store", format!("{error:#}"), "Check the database, or the free space on its disk.")
        }
    };
    let upstreams = client.send(client.request(Method::POST, "upstream-checks")).await.unwrap_or_else(|error| {
        vec![Check::failed("upstreams", format!("{error:#}"), "Set OUTLAY_ADMIN_TOKEN to the admin token.")]
    });
    [Check::ok("gateway", format!("it runs, with its admin API on {url}")), store]
        .into_iter()
        .chain(upstreams)
        .collect()
}

async fn check_next_start(sources: &Sources, gateway: Option<Result<Running, Check>>) -> Result<Vec<Check>> {
    let config = match sources.load() {
        Ok(config) => config,
        Err(error) => {
            let remedy = "Correct that, and run this again to check the store and the upstreams.";
            return Ok(vec![Check::failed("configuration", format!("{error:#}"), remedy)]);
        }
    };
    let mut checks = vec![Check::ok("configuration", "it is valid")];
    match gateway {
        // It may well hold these very ports.
        Some(Ok(Running { url, .. })) => {
            checks.push(Check::ok("gateway", format!("one runs, with its admin API on {url}")))
        }
        Some(Err(check)) => checks.extend([Check { health: Health::Warning, ..check }, check_listeners(&config)]),
        None => checks.push(check_listeners(&config)),
    }
    let store = config.store;
    checks.push(spawn_blocking(move || check_store(&store)).await?);
    checks.extend(config.gateway.probe_upstreams().await.into_iter().map(Check::from));
    Ok(checks)
}

fn check_listeners(config: &Config) -> Check {
    let addresses = [config.listen, config.admin_listen];
    match addresses.into_iter().find_map(|address| Some((address, TcpListener::bind(address).err()?))) {
        None => Check::ok("listeners", format!("{} and {} are free", config.listen, config.admin_listen)),
        Some((address, error)) => Check::warning(
            "listeners",
            format!("cannot listen on {address}: {error}"),
            "Unless this gateway is what listens there, choose another with --listen or --admin-listen.",
        ),
    }
}

fn check_store(store: &StoreLocation) -> Check {
    let (finding, remedy) = match store {
        StoreLocation::Folder(folder) => (
            Sqlite::examine(folder).map(|()| format!("{} is usable", folder.display())),
            "Give `store` a folder that this user can write to, or restore a damaged one from a backup.",
        ),
        StoreLocation::Postgres(url) => (
            Postgres::examine(url).map(|()| "PostgreSQL answers, and syncs its commits".into()),
            "Check the server, the URL in `store`, and PGPASSWORD.",
        ),
    };
    finding
        .map_or_else(|error| Check::failed("store", error.to_string(), remedy), |message| Check::ok("store", message))
}

fn check_catalog() -> Check {
    let remedy = "Upgrade Outlay, or run `outlay prices update` with a newer catalog and start the gateway again.";
    let date = match CatalogFile::read().and_then(|file| Ok(file.in_force()?.date)) {
        Ok(date) => date,
        Err(error) => return Check::failed("prices", format!("{error:#}"), remedy),
    };
    let age = Timestamp::from(SystemTime::now()).since(date);
    let days = age.as_secs() / DAY.as_secs();
    let message = format!("the catalog is {days} day{} old", if days == 1 { "" } else { "s" });
    if age <= CATALOG_LIFE { Check::ok("prices", message) } else { Check::warning("prices", message, remedy) }
}

fn describe(checks: &[Check]) -> String {
    let describe_one = |Check { subject, health, message, remedy }: &Check| {
        let mark = match health {
            Health::Ok => "ok",
            Health::Warning => "warning",
            Health::Failed => "FAILED",
        };
        let remedy = remedy.as_ref().map(|remedy| format!("\nFix: {remedy}")).unwrap_or_default();
        format!("{mark:8} {subject}: {message}{remedy}").replace('\n', "\n         ") + "\n"
    };
    checks.iter().map(describe_one).collect()
}
