//! The ids of what providers store, remembered with their owner and size.
//!
//! All tenants share one provider key, so the provider would let any of them continue another's conversation. The
//! size keeps the bound of a continued conversation tight.

use std::{sync::Arc, time::Duration};

use outlay_core::{
    Call, DAY, NodeId, Outcome, Timestamp,
    ledger::{Kind, Record, RecordKey},
};
use outlay_dialects::{Inspection, Stored, StoredId, StoredKind};
use outlay_store::Store;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{call::Inbound, refusal::Refusal, upstream::Upstream};

/// As long as OpenAI keeps a response.
const REMEMBERED_FOR: Duration = DAY.saturating_mul(30);
/// A client can act on a stream's last event a moment before the provider ends the stream and the id is noted.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
struct Remembered {
    upstream: SmolStr,
    id: SmolStr,
    /// The principal that made it, and those above.
    owners: Vec<NodeId>,
    /// `None` for state that can grow.
    tokens: Option<u64>,
    until: Timestamp,
}

fn key_of(upstream: &str, id: &str) -> RecordKey {
    RecordKey::new(Kind::StoredId).with_number(upstream.len() as u64).with_bytes(upstream).with_bytes(id)
}

impl Record for Remembered {
    const KIND: Kind = Kind::StoredId;

    fn key(&self) -> RecordKey {
        key_of(&self.upstream, &self.id)
    }

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.until)
    }
}

/// Notes what a reply left with the provider. If the note is lost, a later call that names it is refused.
pub fn remember(store: &Store, call: &Arc<Call>, stored: Vec<Stored>, outcome: &Outcome) {
    if stored.is_empty() {
        return;
    }
    let (call, used) = (Arc::clone(call), outcome.cost);
    store.post(move |tx| {
        for Stored { kind, id } in stored {
            let tokens = match kind {
                StoredKind::Response | StoredKind::Thread | StoredKind::Item | StoredKind::Audio => {
                    Some(used.input_tokens.saturating_add(used.output_tokens))
                }
                _ => None,
            };
            let (upstream, owners) = (call.target.upstream.clone(), call.payer.nodes.clone());
            tx.put(&Remembered { upstream, id, owners, tokens, until: tx.now() + REMEMBERED_FOR });
        }
        Ok(())
    });
}

/// Checks that each id in the request is the caller's own, and adds up their sizes. `None` if any has no size.
pub async fn recall(call: &Inbound<'_>, inspection: &Inspection, upstream: &Upstream) -> Result<Option<u64>, Refusal> {
    let look_up = || look_up(call, &inspection.stored_ids, upstream);
    if let Ok(tokens) = look_up().await? {
        return Ok(tokens);
    }
    tokio::time::sleep(GRACE).await;
    // Another's id and an unknown one get the same answer, so that it tells nothing about other tenants.
    look_up().await?.map_err(|StoredId { id, name, .. }| {
        let message = format!(
            "Outlay has not relayed the stored id {id:?} to {} in the last 30 days. Send the content itself, or the \
             operator can let anyone's id through with `outlay allow-field {name}`.",
            call.caller.payer.path
        );
        Refusal::bad_request("unknown_stored_id", message)
    })
}

/// The inner error is the first id that is not the caller's.
async fn look_up(
    call: &Inbound<'_>,
    ids: &[StoredId],
    upstream: &Upstream,
) -> Result<Result<Option<u64>, StoredId>, Refusal> {
    /// Look-ups run in the ledger's writer, so a long list takes turns with other calls.
    const IDS_AT_A_TIME: usize = 64;
    let (principal, mut total) = (call.caller.payer.principal(), Some(0_u64));
    for ids in ids.chunks(IDS_AT_A_TIME) {
        let keys: Vec<_> = ids.iter().map(|stored| key_of(&upstream.name, &stored.id)).collect();
        let found: Vec<Option<Remembered>> =
            call.gateway.store.transact(move |tx| keys.iter().map(|key| tx.get(key)).collect()).await?;
        for (id, record) in ids.iter().zip(found) {
            let Some(record) = record.filter(|record| record.owners.contains(&principal)) else {
                return Ok(Err(id.clone()));
            };
            total = total.zip(record.tokens).map(|(total, tokens)| total.saturating_add(tokens));
        }
    }
    Ok(Ok(total))
}
