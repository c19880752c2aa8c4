//! What the gateway and the admin API do with a store, in cents.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use outlay_core::{
    Amounts, CallId, NodeId, Outcome, PrincipalPath, Receipt, Span, Target, Usd,
    ledger::{Ask, Quote},
};
use outlay_store::{AuthError, Held, NotHeld, Store, books::CallFilter};
use serde_json::{Value, json};

const NANOS_PER_CENT: u64 = 10_000_000;
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(1);

pub struct Flat(pub u64);

impl Quote for Flat {
    fn output_limit(&self) -> u64 {
        0
    }

    fn floor(&self) -> u64 {
        0
    }

    fn bound(&self, _: u64) -> Amounts {
        cost(self.0).cost
    }

    fn bound_if_counted(&self, _: u64) -> Option<Amounts> {
        None
    }
}

pub fn cost(cents: u64) -> Outcome {
    Outcome::settled(Amounts { usd: Usd::from_nanos(cents * NANOS_PER_CENT), ..Amounts::default() }, Vec::new())
}

pub fn cents(amounts: &Amounts) -> u64 {
    amounts.usd.nanos() / NANOS_PER_CENT
}

pub fn team() -> PrincipalPath {
    "team".parse().expect("a path")
}

pub async fn set_policy(store: &Store, policy: Value) {
    let policy = serde_json::from_value(policy).expect("a policy");
    store.transact(|tx| tx.set_policy(&team(), policy)).await.expect("the policy is set");
}

/// Makes the principal `team`, which may spend `usd` in total, and returns its key.
pub async fn enrol(store: &Store, usd: &str) -> String {
    set_policy(store, json!({ "limits": [{ "usd": usd, "per": "total" }] })).await;
    store.create_key(team(), None, None).await.expect("a key").1.reveal()
}

pub async fn hold(store: &Store, key: &str, cents: u64) -> Result<Held, NotHeld> {
    loop {
        let caller = match store.authenticate(key).await {
            Err(AuthError::Unavailable(error)) => return Err(NotHeld::Unavailable(error)),
            identity => identity.expect("the key is good"),
        };
        let target =
            Target { model: "small".into(), upstream: "main".into(), route: "chat".into(), ..Target::default() };
        let ask = Ask { caller, target, quote: Arc::new(Flat(cents)), conduct: Default::default() };
        match store.hold(ask, Instant::now()).await {
            Err(NotHeld::Outdated) => {}
            answer => return answer,
        }
    }
}

/// A whole call that costs what it held.
pub async fn spend(store: &Store, key: &str, cents: u64) -> CallId {
    let held = hold(store, key, cents).await.expect("the call is admitted");
    let id = held.call().id;
    held.settle(cost(cents));
    id
}

/// What the first limit has spent and holds.
pub async fn balance(store: &Store) -> (u64, u64) {
    let standings = store.transact(|tx| {
        let chain = tx.chain_at(&team())?;
        tx.standings(&chain.scopes()[1])
    });
    let standing = standings.await.expect("the limit is read").remove(0);
    (standing.spent / NANOS_PER_CENT, standing.held / NANOS_PER_CENT)
}

pub async fn receipts(store: &Store) -> Vec<Receipt> {
    let receipts = store.read(|books| {
        let (filter, mut all) =
            (CallFilter { node: NodeId::INSTALLATION, only_estimated: false, before: None }, vec![]);
        books.scan_calls(&filter, |receipt| {
            all.push(receipt);
            true
        })?;
        Ok(all)
    });
    receipts.await.expect("the receipts are read")
}

pub async fn total(store: &Store) -> u64 {
    let totals = store.read(|books| books.totals_by_model(NodeId::INSTALLATION, Span::ALWAYS));
    totals.await.expect("the totals are read").by_model.iter().map(|(_, amounts)| cents(amounts)).sum()
}

/// Nothing is held, and the counter, the receipts and the totals all come to `expected`.
pub async fn assert_books(store: &Store, expected: u64) {
    assert_eq!(balance(store).await, (expected, 0));
    assert_eq!(receipts(store).await.iter().map(|receipt| cents(&receipt.outcome().cost)).sum::<u64>(), expected);
    assert_eq!(total(store).await, expected);
}

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Also waits out a failure that is under way.
pub async fn until_ready(store: &Store) {
    until("the store works", async || store.transact(|_| Ok(())).await.is_ok()).await;
}
