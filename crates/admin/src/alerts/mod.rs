//! Delivers stored events to webhooks and Slack, at least once and in order, and raises the event of a stale catalog.
//!
//! Each receiver follows the books with a cursor of its own, so a dead one holds up nothing but itself.

mod message;
mod receiver;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use outlay_core::{
    DAY, Event, EventId, EventKind, HOUR, MINUTE, Notice, Result, Timestamp,
    ledger::{Kind, Record, RecordKey, Tx},
};
use outlay_store::{Books, Store};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};

use self::receiver::Failure;
pub use self::{
    message::{Channel, SigningKey},
    receiver::Receiver,
};

/// Slack takes about one message a second.
const POLLING_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = MINUTE.saturating_mul(5);
/// How often a message is sent to a receiver that calls it malformed, before it gives way to those behind it.
const ATTEMPTS_AT_A_REJECTED_MESSAGE: u32 = 10;
const EVENTS_PER_QUERY: u64 = 256;
/// An older catalog is stale.
pub const CATALOG_LIFE: Duration = DAY.saturating_mul(90);
const CATALOG_REMINDER: Duration = DAY.saturating_mul(7);

#[derive(Default)]
pub struct AlertSettings {
    pub receivers: Vec<Receiver>,
    pub catalog_date: Option<Timestamp>,
}

/// How this process's deliveries to one receiver have gone.
#[derive(Default)]
pub(crate) struct Deliveries {
    pub receiver: String,
    pub delivered: AtomicU64,
    pub failed: AtomicU64,
}

/// The deliveries at work. Dropping it stops them.
pub struct Alerts {
    _tasks: JoinSet<()>,
    pub(crate) deliveries: Vec<Arc<Deliveries>>,
}

/// The last event that a receiver has had, or has no use for.
#[derive(Serialize, Deserialize)]
struct Cursor {
    receiver: String,
    event: EventId,
}

impl Cursor {
    fn key_of(receiver: &str) -> RecordKey {
        RecordKey::new(Self::KIND).with_bytes(receiver)
    }

    /// It never moves back. Without an `event`, a receiver that is new starts from now.
    fn advance(tx: &mut Tx<'_>, receiver: String, event: Option<EventId>) -> Result<()> {
        let stored = tx.get::<Self>(&Self::key_of(&receiver))?.map(|cursor| cursor.event);
        if stored.is_none() || event > stored {
            let event = event.unwrap_or_else(|| tx.new_id());
            tx.put(&Self { receiver, event });
        }
        Ok(())
    }
}

impl Record for Cursor {
    const KIND: Kind = Kind::Cursor;

    fn key(&self) -> RecordKey {
        Self::key_of(&self.receiver)
    }
}

impl Alerts {
    pub async fn start(store: &Store, settings: AlertSettings) -> Result<Self> {
        let (mut tasks, mut deliveries) = (JoinSet::new(), Vec::new());
        for receiver in settings.receivers {
            let name = receiver.name.clone();
            let counts = Arc::new(Deliveries { receiver: name.clone(), ..Deliveries::default() });
            store.transact(move |tx| Cursor::advance(tx, name, None)).await?;
            deliveries.push(Arc::clone(&counts));
            tasks.spawn(
                Courier {
                    client: receiver.client()?,
                    store: store.clone(),
                    receiver,
                    counts,
                    failures: 0,
                    rejections: 0,
                }
                .run(),
            );
        }
        if let Some(date) = settings.catalog_date {
            tasks.spawn(watch_catalog(store.clone(), date));
        }
        Ok(Self { _tasks: tasks, deliveries })
    }
}

struct Courier {
    store: Store,
    receiver: Receiver,
    client: reqwest::Client,
    counts: Arc<Deliveries>,
    /// Since the last message that got through.
    failures: u32,
    rejections: u32,
}

impl Courier {
    async fn run(mut self) {
        loop {
            // The writer reports a store that is down.
            let pause = self.round().await.unwrap_or(POLLING_INTERVAL);
            sleep(pause).await;
        }
    }

    /// Delivers some of what is due, and returns how long to pause.
    async fn round(&mut self) -> Result<Duration> {
        if !self.store.is_leader().await {
            return Ok(POLLING_INTERVAL);
        }
        let key = Cursor::key_of(&self.receiver.name);
        let due = move |books: &Books| match books.get::<Cursor>(&key)? {
            Some(cursor) => books.events_after(cursor.event, EVENTS_PER_QUERY),
            None => Ok(Vec::new()),
        };
        let mut events = self.store.read(due).await?;
        let Some(last) = events.last().map(|event| event.id) else { return Ok(POLLING_INTERVAL) };
        events.retain(|event| self.receiver.wants(event));
        for message in events.chunks(self.receiver.channel.events_per_message()) {
            if !self.store.is_leader().await {
                return Ok(POLLING_INTERVAL);
            }
            if let Some(backoff) = self.deliver(message).await {
                return Ok(backoff);
            }
            self.advance(message[message.len() - 1].id).await?;
            if matches!(self.receiver.channel, Channel::Slack { .. }) {
                sleep(POLLING_INTERVAL).await;
            }
        }
        self.advance(last).await.map(|()| Duration::ZERO)
    }

    /// Returns how long to wait before trying again, unless the message is done with.
    async fn deliver(&mut self, events: &[Event]) -> Option<Duration> {
        let name = &self.receiver.name;
        if let Err(Failure { cause, is_rejection, retry_after }) = self.receiver.send(&self.client, events).await {
            self.counts.failed.fetch_add(1, Ordering::Relaxed);
            self.rejections += u32::from(is_rejection);
            if self.rejections < ATTEMPTS_AT_A_REJECTED_MESSAGE {
                let backoff = POLLING_INTERVAL.saturating_mul(2_u32.saturating_pow(self.failures));
                let backoff = backoff.mul_f32(1.0 + fastrand::f32() / 4.0).max(retry_after).min(LONGEST_BACKOFF);
                self.failures = self.failures.saturating_add(1);
                tracing::warn!(
                    "cannot deliver {} to the alert receiver {name}: {cause}; next try in {backoff:.0?}",
                    events[0].id
                );
                return Some(backoff);
            }
            tracing::error!("skipping {}, which the alert receiver {name} keeps rejecting: {cause}", events[0].id);
        } else {
            self.counts.delivered.fetch_add(events.len() as u64, Ordering::Relaxed);
        }
        (self.failures, self.rejections) = (0, 0);
        None
    }

    async fn advance(&self, event: EventId) -> Result<()> {
        let name = self.receiver.name.clone();
        self.store.transact(move |tx| Cursor::advance(tx, name, Some(event))).await
    }
}

async fn watch_catalog(store: Store, date: Timestamp) {
    loop {
        let age = Timestamp::from(SystemTime::now()).since(date);
        if age > CATALOG_LIFE {
            let days = age.as_secs() / DAY.as_secs();
            let message = format!("The price catalog is {days} days old; run `outlay prices update`, and restart");
            let notice = Notice::new(EventKind::StaleCatalog, message, json!({ "date": date, "days": days }));
            store.post(move |tx| tx.raise_once(&date.to_string(), CATALOG_REMINDER, notice));
        }
        sleep(HOUR).await;
    }
}
