//! The life of a call: authenticate, read, inspect, apply rules, bound, hold, send, meter, settle.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Response, request};
use hyper::body::Incoming;
use outlay_core::directory::Caller;
use outlay_dialects::Inspection;
use outlay_store::Held;
use smol_str::SmolStr;

use crate::{
    Gateway, Reply,
    refusal::Refusal,
    route::Route,
    share::Share,
    stage::{
        authenticate::authenticate,
        bound::{Plan, bound},
        count::Counted,
        hold::hold,
        inspect::inspect,
        read::read,
        routing::{Choice, is_out_of_reach, may_downgrade, plan_with_downgrade},
        rules,
        send::send,
        stored,
    },
};

/// Some clients send a call again when its headers take a minute.
const LONGEST_ADMISSION: Duration = Duration::from_secs(55);

/// A request whose caller is known and whose body has arrived.
pub struct Inbound<'a> {
    pub gateway: &'a Arc<Gateway>,
    pub route: &'a Route,
    pub head: &'a request::Parts,
    pub caller: Arc<Caller>,
    pub share: Arc<Share>,
    pub body: Bytes,
    pub arrived: Instant,
    /// An estimate, which leaves no trace.
    pub is_dry_run: bool,
}

/// Why a call was not admitted this time.
pub enum Setback {
    Refused(Refusal),
    /// A policy, a key or a budget has changed since the call was planned.
    Outdated,
}

impl<T: Into<Refusal>> From<T> for Setback {
    fn from(refusal: T) -> Self {
        Self::Refused(refusal.into())
    }
}

// Each `await` copies the future that it waits for, so the steps that most calls skip are boxed.
pub async fn serve(mut call: Inbound<'_>) -> Result<Response<Reply>, Refusal> {
    let (mut counted, mut target) = (Counted::default(), None);
    loop {
        match admit(&call, &mut counted, &mut target).await {
            // The reply's body meters and settles the call as it is read.
            Ok((plan, held)) => return Ok(send(call, plan, held).await),
            Err(Setback::Refused(refusal)) => {
                call.gateway.store.count_refusal(&call.caller, target);
                return Err(refusal);
            }
            Err(Setback::Outdated) => Box::pin(call.authenticate_again()).await?,
        }
    }
}

/// It leaves the model and the upstream in `target`, once they are settled on.
async fn admit(
    call: &Inbound<'_>,
    counted: &mut Counted,
    target: &mut Option<(SmolStr, SmolStr)>,
) -> Result<(Box<Plan>, Held), Setback> {
    let mut plan = match plan(call, counted).await {
        Err(_) if !call.gateway.store.is_current(&call.caller).await? => return Err(Setback::Outdated),
        plan => plan?,
    };
    *target = Some((plan.quote.model().name.clone(), plan.quote.upstream.name.clone()));
    call.share.troubles.check(call.caller.payer.principal(), &plan.quote.upstream.name)?;
    match hold(call, &mut plan, counted).await {
        // Other calls took the room after the model was chosen, and a cheaper one may still fit.
        Err(Setback::Refused(refusal)) if plan.seemed_in_reach && is_out_of_reach(&refusal) => Err(Setback::Outdated),
        held => Ok((plan, held?)),
    }
}

/// All that comes before the hold. It moves no balance.
pub async fn plan(call: &Inbound<'_>, counted: &mut Counted) -> Result<Box<Plan>, Refusal> {
    let mut inspection = inspect(call).await?;
    rules::check_media(call, &inspection)?;
    let asked = Choice::asked_for(call, &mut inspection)?;
    if may_downgrade(call) {
        return Box::pin(plan_with_downgrade(call, inspection, asked, counted)).await;
    }
    plan_for(call, inspection, asked, counted).await
}

pub async fn plan_for(
    call: &Inbound<'_>,
    inspection: Box<Inspection>,
    choice: Choice<'_>,
    counted: &mut Counted,
) -> Result<Box<Plan>, Refusal> {
    rules::check_model(call, &inspection, &choice)?;
    let stored_tokens = if inspection.stored_ids.is_empty() {
        Some(0)
    } else {
        Box::pin(stored::recall(call, &inspection, choice.upstream)).await?
    };
    let mut plan = bound(call, inspection, choice, stored_tokens)?;
    if let Some(most) = call.caller.chain.rules().max_input_tokens {
        Box::pin(rules::check_size(call, &mut plan, most, counted)).await?;
    }
    Ok(plan)
}

impl<'a> Inbound<'a> {
    /// No byte of the body is kept before the caller is known.
    pub async fn receive(
        gateway: &'a Arc<Gateway>,
        route: &'a Route,
        head: &'a request::Parts,
        body: &mut Incoming,
    ) -> Result<Self, Refusal> {
        let mut call = Self::new(gateway, route, head, authenticate(gateway, head).await?);
        call.body = read(gateway, &call.caller, &call.share, &head.headers, body).await?;
        call.arrived = Instant::now();
        Ok(call)
    }

    pub fn new(gateway: &'a Arc<Gateway>, route: &'a Route, head: &'a request::Parts, caller: Arc<Caller>) -> Self {
        let share = gateway.shares.of(caller.sharer());
        Self { gateway, route, head, caller, share, body: Bytes::new(), arrived: Instant::now(), is_dry_run: false }
    }

    pub async fn authenticate_again(&mut self) -> Result<(), Refusal> {
        if self.arrived.elapsed() > LONGEST_ADMISSION {
            return Err(Refusal::policies_changing());
        }
        self.caller = authenticate(self.gateway, self.head).await?;
        self.share = self.gateway.shares.of(self.caller.sharer());
        Ok(())
    }
}
