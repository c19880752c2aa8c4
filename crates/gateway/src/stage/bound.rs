//! The most that a call can cost, as a function of the output limit that it is sent with.

use std::{sync::Arc, time::SystemTime};

use outlay_core::{Amounts, Line, Target, ledger, task::Conduct};
use outlay_dialects::Inspection;
use outlay_pricing::{Count, Description, Input, Item, Known, Levers, Model, Provider};

use super::{conduct::conduct, routing::Choice};
use crate::{call::Inbound, refusal::Refusal, upstream::Upstream};

/// A call that is ready to ask for its hold.
pub struct Plan {
    pub inspection: Box<Inspection>,
    pub quote: Arc<Quote>,
    pub target: Target,
    /// Whether the model is another than the request names.
    pub is_renamed: bool,
    /// A downgrade settled on this model because it would have been admitted a moment ago.
    pub seemed_in_reach: bool,
    conduct: Conduct,
    known: Known,
}

/// What the ledger decides by, and what an estimated charge is worked out from.
#[derive(Clone)]
pub struct Quote {
    pub upstream: Arc<Upstream>,
    pub worst: outlay_pricing::Quote,
    /// The best that counting could make of it. `None` once it is counted, or cannot be.
    pub if_counted: Option<outlay_pricing::Quote>,
    /// As the caller asked for them.
    pub levers: Levers,
    pub choices: u64,
    pub is_one_pass: bool,
    /// llama.cpp looks for a closed connection only after a quiet second, unless it is streaming to it.
    pub may_miss_a_hang_up: bool,
    output_limit: u64,
    floor: u64,
}

/// The quick bound, from byte lengths.
pub fn bound(
    call: &Inbound<'_>,
    inspection: Box<Inspection>,
    choice: Choice<'_>,
    stored_tokens: Option<u64>,
) -> Result<Box<Plan>, Refusal> {
    let Choice { upstream, model, target, is_renamed } = choice;
    let (description, known) = (&inspection.description, Known { count: None, stored_tokens });
    let worst = outlay_pricing::Quote::new(description, model, SystemTime::now().into(), known)?;
    let allowed = call.caller.chain.rules().max_output_tokens.unwrap_or(u64::MAX);
    let output_limit = wanted_output(description, model, worst.input()).min(allowed);
    let quote = Quote {
        upstream: Arc::clone(upstream),
        if_counted: inspection.can_count(model).then(|| worst.least()),
        worst,
        levers: description.levers,
        choices: description.choices.max(1),
        is_one_pass: description.hosted.extra_passes == 0,
        may_miss_a_hang_up: model.provider == Provider::LlamaCpp && !inspection.stream,
        output_limit,
        floor: description.output_floor(output_limit),
    };
    let conduct = conduct(call, &inspection)?;
    let quote = Arc::new(quote);
    Ok(Box::new(Plan { inspection, quote, target, is_renamed, seemed_in_reach: false, conduct, known }))
}

fn wanted_output(description: &Description, model: &Model, input: Input) -> u64 {
    let most = model.max_output_tokens;
    match description.output_limit {
        _ if description.choices == 0 => 0,
        // Anthropic's beta headers raise a model's maximum, and it refuses a limit above that by itself.
        Some(asked) if model.provider == Provider::Anthropic || !model.max_output_is_listed || most == 0 => asked,
        Some(asked) => asked.min(most),
        // Hosts whose output may fill the window refuse a limit that does not fit beside the prompt.
        None if most >= model.context_tokens && model.provider != Provider::Google => {
            model.context_tokens.saturating_sub(input.total()).max(model.context_tokens / 8)
        }
        None => most,
    }
}

impl Plan {
    pub fn ask(&self, call: &Inbound<'_>) -> ledger::Ask {
        ledger::Ask {
            caller: Arc::clone(&call.caller),
            target: self.target.clone(),
            quote: self.quote.clone(),
            conduct: self.conduct.clone(),
        }
    }

    pub fn is_counted(&self) -> bool {
        self.known.count.is_some()
    }

    pub fn tighten(&mut self, count: Count) -> Result<(), Refusal> {
        self.known.count = Some(count);
        let quote = Arc::make_mut(&mut self.quote);
        let (description, now) = (&self.inspection.description, SystemTime::now().into());
        quote.worst = outlay_pricing::Quote::new(description, quote.model(), now, self.known)?;
        quote.if_counted = None;
        Ok(())
    }

    pub fn forgo_counting(&mut self) {
        Arc::make_mut(&mut self.quote).if_counted = None;
    }
}

impl Quote {
    pub fn model(&self) -> &Arc<Model> {
        self.worst.model()
    }

    /// The bound on tokens with its lines, had the output limit been `output_limit`.
    pub fn priced(&self, output_limit: u64) -> (Amounts, Vec<Line>) {
        (token_amounts(&self.worst, output_limit), self.worst.bound(output_limit).lines)
    }

    /// The dearest kind of output that the call can make.
    pub fn output_item(&self) -> Item {
        let lines = self.worst.bound(1).lines;
        let is_held = |item: &Item| item.is_output() && lines.iter().any(|line| line.item == item.name());
        Item::ALL.into_iter().find(is_held).unwrap_or(Item::Output)
    }
}

impl ledger::Quote for Quote {
    fn output_limit(&self) -> u64 {
        self.output_limit
    }

    fn floor(&self) -> u64 {
        self.floor
    }

    fn bound(&self, output_limit: u64) -> Amounts {
        amounts(&self.worst, output_limit)
    }

    fn bound_if_counted(&self, output_limit: u64) -> Option<Amounts> {
        self.if_counted.as_ref().map(|least| amounts(least, output_limit))
    }
}

fn amounts(quote: &outlay_pricing::Quote, output_limit: u64) -> Amounts {
    let tokens = token_amounts(quote, output_limit);
    let Some(gpu) = quote.model().gpu else { return tokens };
    let gpu_millis = gpu.most_millis(tokens.input_tokens, tokens.output_tokens);
    Amounts { gpu_millis, usd: tokens.usd.saturating_add(gpu.cost(gpu_millis)), ..tokens }
}

fn token_amounts(quote: &outlay_pricing::Quote, output_limit: u64) -> Amounts {
    let outlay_pricing::Totals { usd, input_tokens, output_tokens } = quote.totals(output_limit);
    Amounts { usd, input_tokens, output_tokens, ..Amounts::default() }
}
