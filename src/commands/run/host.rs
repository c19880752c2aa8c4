//! The gateway that a run's task lives on: the one that the environment names, the one that runs on this machine, or
//! else one inside this process.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use outlay_admin::wire::{Failure, NewTaskRequest};
use outlay_core::{
    Limit, NodeId, Period, Policy, PrincipalPath,
    task::{Bounds, Minted, TaskTree, Wanted},
};
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::{net::TcpStream, time::Instant};

use crate::{
    admin_access::{self, variable},
    commands::{
        serve::FIRST_PRINCIPAL,
        support::{Client, Refused, http_client},
    },
    config::{Config, StoreLocation},
    server::Server,
};

pub const URL_VARIABLE: &str = "OUTLAY_URL";
pub const KEY_VARIABLE: &str = "OUTLAY_KEY";
/// Shows a nested run where it is, even after an agent has hidden every variable named `*KEY*` from its commands.
pub const TASK_VARIABLE: &str = "OUTLAY_TASK_ID";
/// How long the bill waits for calls that the program left in flight.
const PATIENCE_FOR_USAGE: Duration = Duration::from_secs(2);
const PAUSE_FOR_USAGE: Duration = Duration::from_millis(25);

pub struct Host {
    pub url: String,
    pub task: NodeId,
    pub token: String,
    /// The variables that a configuration file takes provider keys from.
    pub key_variables: Vec<String>,
    embedded: Option<(Server, TempDir)>,
}

impl Host {
    pub async fn open_task(principal: Option<PrincipalPath>, config: Option<&Path>, wanted: Wanted) -> Result<Self> {
        let remote = |url, minted: Minted| Self {
            url,
            task: minted.id,
            token: minted.token,
            key_variables: Vec::new(),
            embedded: None,
        };
        if let (Some(url), Some(key)) = (variable(URL_VARIABLE), variable(KEY_VARIABLE)) {
            // Within another run, this makes a sub-task, and neither option may lead out of it.
            ensure!(
                principal.is_none() && config.is_none(),
                "{KEY_VARIABLE} is set, and decides the gateway and who pays"
            );
            let url = url.trim_end_matches('/').to_owned();
            let minted = send(request(&url, &key, Method::POST, "")?.json(&wanted)).await?;
            return Ok(remote(url, minted));
        }
        ensure!(
            variable(TASK_VARIABLE).is_none(),
            "{TASK_VARIABLE} is set, so this is inside another run, whose budget it needs {URL_VARIABLE} and \
             {KEY_VARIABLE} to draw on; pass both on"
        );
        if let Some(file) = config {
            return Self::embed(Config::load(file)?, wanted).await;
        }
        match running_gateway().await? {
            Some(url) => Ok(remote(url, mint_as_operator(principal, wanted).await?)),
            None if principal.is_some() => bail!("--principal needs a running gateway: start one with `outlay serve`"),
            None => Self::embed(Config::from_environment()?, wanted).await,
        }
    }

    /// A store of its own lets several runs go on at once, and is deleted at the end.
    async fn embed(config: Config, wanted: Wanted) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("outlay-run-").tempdir()?;
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let key_variables = config.key_variables.clone();
        let store = StoreLocation::Folder(folder.path().into());
        let config = Config { listen: any_port, admin_listen: any_port, tls: None, admin_tls: None, store, ..config };
        let server = Server::start(config, &admin_access::new_token()?).await?;

        // The task's bound is the one that counts, so the principal's is out of its way.
        let limits = Bounds::LARGEST.usd.map(|usd| vec![Limit::usd(usd, Period::Total)]);
        let (path, policy) = ("run".parse::<PrincipalPath>()?, Policy { limits, ..Policy::default() });
        let principal = path.clone();
        server.store.transact(move |tx| tx.set_policy(&principal, policy)).await?;
        let (task, token) = server.store.mint_task_for(path, wanted).await?;
        Ok(Self {
            url: server.url.clone(),
            task: task.id,
            token: token.reveal(),
            key_variables,
            embedded: Some((server, folder)),
        })
    }

    /// Closes the task, so that nothing which the program left behind can spend, and returns its bill.
    pub async fn finish(self) -> Result<TaskTree> {
        let tree = self.close_and_read().await.context("there is no bill");
        if let Some((server, _folder)) = self.embedded {
            // It has waited for open calls already. Without any, stopping still takes a moment.
            let is_open =
                tree.as_ref().map_or(true, |tree| tree.tasks.iter().any(|task| task.used.held_usd.nanos() > 0));
            server.stop(tokio::time::sleep(if is_open { Duration::ZERO } else { PATIENCE_FOR_USAGE })).await;
        }
        tree
    }

    async fn close_and_read(&self) -> Result<TaskTree> {
        let request = |method, route| request(&self.url, &self.token, method, route);
        let mut task: outlay_core::task::TaskReport = send(request(Method::POST, "/current/close")?).await?;
        let deadline = Instant::now() + PATIENCE_FOR_USAGE;
        while task.used.held_usd.nanos() > 0 && Instant::now() < deadline {
            tokio::time::sleep(PAUSE_FOR_USAGE).await;
            task = send(request(Method::GET, "/current")?).await?;
        }
        send(request(Method::GET, "/current/tree")?).await
    }
}

/// Where the clients of this user's gateway connect, if it is up. One that was killed leaves its address behind.
async fn running_gateway() -> Result<Option<String>> {
    if let Some(url) = variable(URL_VARIABLE) {
        return Ok(Some(url.trim_end_matches('/').to_owned()));
    }
    ensure!(
        !admin_access::is_named(),
        "OUTLAY_ADMIN_URL is set, so set {URL_VARIABLE} to that gateway's clients' URL too"
    );
    let Some(url) = admin_access::announced_client_url()? else { return Ok(None) };
    let addresses = Url::parse(&url)?.socket_addrs(|| None)?;
    Ok(TcpStream::connect(&addresses[..]).await.is_ok().then_some(url))
}

async fn mint_as_operator(principal: Option<PrincipalPath>, task: Wanted) -> Result<Minted> {
    let (client, is_named) = (Client::find()?, principal.is_some());
    let request = NewTaskRequest { principal: principal.map_or_else(|| FIRST_PRINCIPAL.parse(), Ok)?, task };
    client.with_body(Method::POST, "tasks", &request).await.map_err(|error| {
        let is_missing = !is_named && Refused::has_code(&error, "not_found");
        if is_missing { error.context("say who pays with --principal") } else { error }
    })
}

fn request(url: &str, credential: &str, method: Method, route: &str) -> Result<RequestBuilder> {
    Ok(http_client(url)?.request(method, format!("{url}/outlay/tasks{route}")).bearer_auth(credential))
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let reply = request.send().await.context("the gateway does not answer")?;
    let stranger = format!("{} is not served by Outlay", reply.url());
    if reply.status().is_success() {
        return reply.json().await.context(stranger);
    }
    Err(Refused(reply.json::<Failure>().await.context(stranger)?.error).into())
}
