//! Applying recommendations that were read a while ago, without undoing what anyone has changed since.

use axum::{extract::State, http::StatusCode};
use outlay_core::{Error, Policy, Result, ledger::Tx};
use outlay_insight::recommend::basis_of;

use super::view::own_policy;
use crate::{
    Shared,
    error::ApiError,
    extract::{Body, NoQuery},
    models::ModelNames,
    wire::{Adoption, Adoptions},
};

/// As many as the largest page has.
const MOST_AT_ONCE: usize = 1000;

/// Apply recommendations, all or none
///
/// Takes only `limits`, `task` and `each_child` from each policy. It is a conflict if one of those has changed since
/// the recommendation was made.
#[utoipa::path(
    post, path = "/admin/recommendations/apply", tag = "policies", request_body = Adoptions,
    responses((status = NO_CONTENT))
)]
pub async fn apply_recommendations(
    State(admin): Shared,
    _: NoQuery,
    Body(Adoptions { mut items }): Body<Adoptions>,
) -> Result<StatusCode, ApiError> {
    if items.len() > MOST_AT_ONCE {
        return Err(ApiError::invalid(format!("items: apply at most {MOST_AT_ONCE} at once")));
    }
    let findings = {
        let mut names = ModelNames::new(&admin.price_lists);
        items.iter_mut().map(|item| names.canonicalise(&mut item.policy)).collect::<Result<Vec<_>>>()?
    };
    let apply = move |tx: &mut Tx<'_>| {
        // All are checked first, since setting a parent's policy changes what its children inherit.
        let current = items.iter().map(|item| policy_if_unchanged(tx, item)).collect::<Result<Vec<_>>>()?;
        for ((Adoption { principal, policy, .. }, current), findings) in items.into_iter().zip(current).zip(findings) {
            findings.check(&current)?;
            let Policy { limits, task, each_child, .. } = policy;
            tx.set_policy(&principal, Policy { limits, task, each_child, ..current })?;
        }
        Ok(())
    };
    admin.store.transact(apply).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn policy_if_unchanged(tx: &mut Tx<'_>, Adoption { principal, basis, .. }: &Adoption) -> Result<Policy> {
    let chain = tx.chain_at(principal)?;
    if basis_of(&chain) != *basis {
        return Err(Error::Conflict(format!(
            "the limits or task bounds of {principal} have changed since this was proposed, so nothing was applied"
        )));
    }
    own_policy(tx, chain.node())
}
