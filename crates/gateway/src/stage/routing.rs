//! Which model a call goes to: the one that it names, the one behind an alias, or a cheaper one.
//!
//! A downgrade only chooses. Whichever model is chosen has passed every rule, and takes a hold of its own.

use std::{sync::Arc, time::SystemTime};

use outlay_core::{RefusalCode, Target};
use outlay_dialects::{Dialect, Inspection};
use outlay_pricing::Model;
use smol_str::SmolStr;

use super::{bound::Plan, count::Counted, hold::weigh};
use crate::{
    call::{Inbound, Setback, plan_for},
    refusal::Refusal,
    upstream::Upstream,
};

/// The refusals that a cheaper model might not get, and that waiting does not cure.
const OUT_OF_REACH: [RefusalCode; 4] =
    [RefusalCode::ModelNotAllowed, RefusalCode::CallTooExpensive, RefusalCode::LimitSpent, RefusalCode::TaskSpent];

/// A model, resolved once for access, routing and price alike.
pub struct Choice<'a> {
    pub upstream: &'a Arc<Upstream>,
    pub model: &'a Arc<Model>,
    pub target: Target,
    /// Whether it is another model than the request names.
    pub is_renamed: bool,
}

impl<'a> Choice<'a> {
    /// The model that the request names, or the one behind that alias, which is then written into the request.
    pub fn asked_for(call: &Inbound<'a>, inspection: &mut Inspection) -> Result<Self, Refusal> {
        match call.caller.chain.rules().aliases.get(&inspection.model) {
            Some(model) => {
                inspection.rename(model.clone());
                Self::renamed(call, model)
            }
            None => Self::named(call, &inspection.model),
        }
    }

    fn named(call: &Inbound<'a>, name: &str) -> Result<Self, Refusal> {
        let (upstream, model) = call.gateway.upstreams.resolve(call.route, name)?;
        let price_tier = model.price_tier(SystemTime::now().into());
        let target = Target {
            model: model.name.clone(),
            upstream: upstream.name.clone(),
            route: SmolStr::new_static(call.route.name()),
            price_tier,
            downgraded_from: None,
        };
        Ok(Self { upstream, model, target, is_renamed: false })
    }

    fn renamed(call: &Inbound<'a>, name: &str) -> Result<Self, Refusal> {
        if !call.route.can_name(name) {
            let message = format!("The policy sends this call to {name}, which this route's path cannot name.");
            return Err(Refusal::bad_request("no_upstream", message));
        }
        Ok(Self { is_renamed: true, ..Self::named(call, name)? })
    }
}

pub fn is_out_of_reach(refusal: &Refusal) -> bool {
    OUT_OF_REACH.iter().any(|code| code.as_str() == refusal.code)
}

/// Another embedding model's vectors would not compare with those that the caller has stored.
pub fn may_downgrade(call: &Inbound<'_>) -> bool {
    !call.caller.chain.rules().downgrade.models().is_empty() && call.route.dialect != Dialect::Embeddings
}

/// The plan for the model asked for, unless a downgrade is called for and a cheaper model would be admitted.
pub async fn plan_with_downgrade(
    call: &Inbound<'_>,
    inspection: Box<Inspection>,
    asked: Choice<'_>,
    counted: &mut Counted,
) -> Result<Box<Plan>, Refusal> {
    let (downgrade, now) = (&call.caller.chain.rules().downgrade, SystemTime::now().into());
    let asked_model = asked.model;
    let choices = downgrade.models().iter().filter_map(|name| Some((name, Choice::renamed(call, name).ok()?)));
    let cheaper: Vec<_> = choices.filter(|(_, choice)| choice.model.is_cheaper_than(asked_model, now)).collect();
    let mut first = plan_for(call, inspection.clone(), asked, counted).await;
    let looks_further = match &mut first {
        _ if cheaper.is_empty() => false,
        Ok(plan) => is_under_strain(call, plan, downgrade.percent(), counted).await?,
        Err(refusal) => is_out_of_reach(refusal),
    };
    if !looks_further {
        return first;
    }
    for (name, mut choice) in cheaper {
        let mut inspection = inspection.clone();
        inspection.rename(name.clone());
        choice.target.downgraded_from = Some(asked_model.name.clone());
        if let Ok(mut plan) = plan_for(call, inspection, choice, counted).await
            && weigh(call, &mut plan, counted).await.is_ok()
        {
            plan.seemed_in_reach = true;
            return Ok(plan);
        }
    }
    first
}

/// Whether the model is out of reach, or a budget that it draws on is nearly gone.
async fn is_under_strain(
    call: &Inbound<'_>,
    plan: &mut Plan,
    percent: u8,
    counted: &mut Counted,
) -> Result<bool, Refusal> {
    match weigh(call, plan, counted).await {
        Ok(_) => {
            plan.seemed_in_reach = true;
            let ask = plan.ask(call);
            Ok(call.gateway.store.transact(move |tx| tx.has_spent_percent(&ask, percent)).await?)
        }
        Err(Setback::Refused(refusal)) => Ok(is_out_of_reach(&refusal)),
        // The hold stage finds that out too, and starts over.
        Err(Setback::Outdated) => Ok(false),
    }
}
