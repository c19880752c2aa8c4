//! Explains a call's bound and says whether it would be admitted, without holding anything or sending the call.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use outlay_core::{
    Line, PrincipalPath, Usd,
    ledger::{Admission, Quote},
};
use outlay_pricing::Input;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    Gateway, Reply,
    call::{self, Inbound, Setback},
    refusal::Refusal,
    route::Route,
    stage::{bound::Plan, count::Counted, hold::weigh},
    whole,
};

/// How often a change of policy may send an operator's estimate back to the start.
const MAX_ATTEMPTS: usize = 8;

#[derive(Debug, Serialize)]
pub struct Estimate {
    pub principal: PrincipalPath,
    pub verdict: Outlook,
    pub refusal: Option<Refusal>,
    /// Missing when the call is refused before it can be priced.
    pub bound: Option<Explanation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outlook {
    Admitted,
    /// Only calls in flight are in its way.
    Waits,
    Refused,
}

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub model: SmolStr,
    pub upstream: SmolStr,
    /// The model asked for, where `model` is a cheaper stand-in.
    pub downgraded_from: Option<SmolStr>,
    /// The sum of `lines`.
    pub held_usd: Usd,
    pub lines: Vec<Line>,
    pub held_input_tokens: u64,
    /// What the first pass's input is made of.
    pub input: Input,
    /// Whether the text was counted, and not taken at a token for each byte.
    pub counted: bool,
    pub passes: u64,
    pub output_limit: u64,
    /// Whether the output limit would be lowered to fit what is left.
    pub fitted: bool,
    pub removed_tools: Vec<SmolStr>,
}

impl Gateway {
    /// The estimate for `request`, a call to one of the providers' paths, if `principal` were to send it.
    pub async fn estimate(
        self: &Arc<Self>,
        principal: PrincipalPath,
        request: Request<Bytes>,
    ) -> Result<Estimate, Refusal> {
        let (head, body) = request.into_parts();
        let route = Route::of_paid_call(head.uri.path()).ok_or_else(|| crate::unserved(&head))?;
        for _ in 0..MAX_ATTEMPTS {
            let path = principal.clone();
            let caller =
                self.store.transact(move |tx| tx.chain_at(&path).and_then(|chain| tx.caller_for(chain))).await?;
            let call = Inbound::new(self, &route, &head, Arc::new(caller));
            if let Some(estimate) = rehearse(&Inbound { body: body.clone(), is_dry_run: true, ..call }).await {
                return Ok(estimate);
            }
        }
        Err(Refusal::policies_changing())
    }
}

pub async fn serve(mut call: Inbound<'_>) -> Result<Response<Reply>, Refusal> {
    call.share.free_routes.take(1.0, "estimates")?;
    call.is_dry_run = true;
    let estimate = loop {
        match rehearse(&call).await {
            Some(estimate) => break estimate,
            None => call.authenticate_again().await?,
        }
    };
    let mut reply = Response::new(serde_json::to_vec(&estimate).expect("an estimate is plain data").into());
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(whole(reply))
}

/// `None` if the caller is outdated.
async fn rehearse(call: &Inbound<'_>) -> Option<Estimate> {
    let mut counted = Counted::default();
    let (plan, weighed) = match call::plan(call, &mut counted).await {
        Ok(mut plan) => {
            let weighed = weigh(call, &mut plan, &mut counted).await;
            (Some(plan), weighed)
        }
        Err(refusal) => (None, Err(refusal.into())),
    };
    let (verdict, admission, refusal) = match weighed {
        Ok(Some(admission)) => (Outlook::Admitted, Some(admission), None),
        Ok(None) => (Outlook::Waits, None, None),
        Err(Setback::Refused(refusal)) => (Outlook::Refused, None, Some(refusal)),
        Err(Setback::Outdated) => return None,
    };
    let bound = plan.map(|plan| explain(*plan, admission));
    Some(Estimate { principal: call.caller.payer.path.clone(), verdict, refusal, bound })
}

fn explain(plan: Plan, admission: Option<Admission>) -> Explanation {
    let output_limit = admission.as_ref().map_or(plan.quote.output_limit(), |admission| admission.output_limit);
    let mut bound = plan.quote.worst.bound(output_limit);
    if let Some(gpu) = plan.quote.model().gpu {
        let line = gpu.line(plan.quote.bound(output_limit).gpu_millis);
        bound.usd = bound.usd.saturating_add(line.usd);
        bound.lines.push(line);
    }
    if let Some(usd) = admission.as_ref().and_then(|admission| Some(admission.surcharge?.usd)) {
        bound.usd = bound.usd.saturating_add(usd);
        bound.lines.push(Line {
            item: "overrun_surcharge".into(),
            quantity: 1,
            rate_usd: usd,
            per: 1,
            usd,
            model: None,
        });
    }
    Explanation {
        model: plan.quote.model().name.clone(),
        upstream: plan.quote.upstream.name.clone(),
        downgraded_from: plan.target.downgraded_from.clone(),
        held_usd: bound.usd,
        lines: bound.lines,
        held_input_tokens: bound.input_tokens,
        input: bound.input,
        counted: plan.is_counted(),
        passes: bound.passes,
        output_limit,
        fitted: admission.is_some_and(|admission| admission.fitted),
        removed_tools: plan.inspection.removed_tools,
    }
}
