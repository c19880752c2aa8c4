//! Wires the store, the gateway and the admin API to their listeners. Every command that runs a gateway starts here.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use hyper_util::service::TowerToHyperService;
use outlay_gateway::{
    Gateway,
    transport::{Listener, Tls},
};
use outlay_store::{Postgres, Settings, Sqlite, Store, books::Retention};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, StoreLocation};

/// A gateway that is admitting calls.
pub struct Server {
    pub url: String,
    pub admin_url: String,
    pub store: Store,
    gateway: Arc<Gateway>,
    watch: outlay_admin::Watch,
    alerts: outlay_admin::Alerts,
    clients: Serving,
    admin: Serving,
    drain: Duration,
}

struct Serving {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Server {
    /// A port of zero picks a free one.
    pub async fn start(config: Config, admin_token: &str) -> Result<Self> {
        let patience = config.gateway.timeouts.client;
        let store = open_store(config.store, config.retention).await?;
        let clients = bind(config.listen, config.tls, patience, "listen")?;
        let admin = bind(config.admin_listen, config.admin_tls, patience, "admin_listen")?;
        store.transact(|tx| tx.set_installation_policy(config.installation)).await?;

        let price_lists = config.gateway.upstreams.iter().map(|upstream| upstream.prices.clone()).collect();
        let gateway = Gateway::new(config.gateway, store.clone());
        let alerts = outlay_admin::Alerts::start(&store, config.alerts).await?;
        let router = outlay_admin::router(store.clone(), Arc::clone(&gateway), admin_token, price_lists, &alerts);
        let (url, admin_url) = (clients.url(), admin.url());
        Ok(Self {
            watch: outlay_admin::Watch::start(store.clone()),
            clients: Serving::spawn(|stop| Arc::clone(&gateway).listen(clients, stop)),
            admin: Serving::spawn(|stop| {
                tokio::spawn(admin.serve(move |_peer| TowerToHyperService::new(router.clone()), stop))
            }),
            alerts,
            url,
            admin_url,
            store,
            gateway,
            drain: config.drain,
        })
    }

    /// Takes no more calls, and lets those under way finish until the drain time-out or `hurry`. A call that is still
    /// open then is charged its hold.
    pub async fn stop(mut self, hurry: impl Future<Output = ()>) {
        self.store.stop_admitting();
        self.clients.stop.cancel();
        self.admin.stop.cancel();
        let drained = async {
            let _ = (&mut self.clients.task).await;
            self.gateway.idle().await;
        };
        let is_drained = tokio::select! {
            finished = tokio::time::timeout(self.drain, drained) => finished.is_ok(),
            () = hurry => false,
        };
        if !is_drained {
            tracing::warn!("stopping with calls under way; each is charged its hold");
        }
        self.clients.abort().await;
        self.gateway.abandon().await;
        self.admin.abort().await;
        drop(self.alerts);
        self.watch.stop().await;
        self.store.close();
    }
}

impl Serving {
    fn spawn(serve: impl FnOnce(CancellationToken) -> JoinHandle<()>) -> Self {
        let stop = CancellationToken::new();
        Self { task: serve(stop.clone()), stop }
    }

    async fn abort(self) {
        if !self.task.is_finished() {
            self.task.abort();
            let _ = self.task.await;
        }
    }
}

async fn open_store(location: StoreLocation, retention: Retention) -> Result<Store> {
    let settings = Settings { retention, ..Settings::default() };
    let open = move || match location {
        StoreLocation::Folder(folder) => Store::open_with(Sqlite::open(&folder)?, settings),
        StoreLocation::Postgres(url) => Store::open_with(Postgres::open(&url)?, settings),
    };
    Ok(tokio::task::spawn_blocking(open).await??)
}

fn bind(address: SocketAddr, tls: Option<Tls>, patience: Duration, setting: &str) -> Result<Listener> {
    let flag = setting.replace('_', "-");
    Listener::bind(address, tls, patience)
        .with_context(|| format!("cannot listen on {address} (choose another address with --{flag} or `{setting}`)"))
}
