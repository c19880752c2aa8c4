//! Fills a new store with past calls and the baselines that they lead to, for tests and benchmarks.
//!
//! `seed_history STORE CALLS AGENTS DAYS` spreads the calls over `acme/team-N/agent-N` up to now. They pass through
//! the real ledger, and each costs 0.01 to 0.1 of a cent under a hold of one cent. Each agent has a key,
//! every fourth team uses another upstream, and every fortieth agent opens a task for each call.

use std::{
    error::Error,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use outlay_core::{
    Amounts, DAY, Line, Outcome, Policy, PrincipalPath, Target, Timestamp, Usd,
    directory::SecretHash,
    ledger::{Ask, Quote, Tx, Verdict},
    task::TaskRequest,
};
use outlay_insight::anomaly::{Detectors, Spend, task_of};
use outlay_store::{Backdater, Database, Postgres, Sqlite};

const MOST_CALLS_PER_BATCH: u32 = 20_000;
/// So that a short history, too, is added to books that already have some of it.
const FEWEST_BATCHES: u32 = 8;
const AGENTS_PER_TEAM: usize = 10;
const MODELS: [&str; 3] = ["gpt-4o", "gpt-4o-mini", "gpt-4.1"];
const UPSTREAMS: [&str; 4] = ["openai", "openai", "openai", "azure"];
const AGENTS_PER_TASK_USER: usize = 40;
const TASK_TYPES: [&str; 4] = ["triage", "review", "research", "summary"];
/// No credential has this hash, so the past's keys and tasks open nothing.
const NO_SECRET: SecretHash = SecretHash([0; 32]);
const POLICY: &str =
    r#"{"limits": [{"usd": "1000000", "per": "month"}, {"usd": "1", "per": "day", "mode": "observe"}]}"#;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct OneCent;

impl Quote for OneCent {
    fn output_limit(&self) -> u64 {
        1000
    }

    fn floor(&self) -> u64 {
        1000
    }

    fn bound(&self, output_tokens: u64) -> Amounts {
        Amounts { usd: Usd::from_nanos(10_000_000), output_tokens, ..Amounts::default() }
    }

    fn bound_if_counted(&self, _: u64) -> Option<Amounts> {
        None
    }
}

struct Seeder(Backdater);

impl Seeder {
    fn transact<T>(&mut self, now: Timestamp, work: impl FnOnce(&mut Tx<'_>) -> outlay_core::Result<T>) -> Result<T> {
        Ok(self.0.transact(now, work)?)
    }

    fn principal(&mut self, now: Timestamp, path: &str, policy: Policy) -> Result<PrincipalPath> {
        let path = path.parse()?;
        self.transact(now, |tx| tx.set_policy(&path, policy))?;
        Ok(path)
    }

    fn agent(&mut self, now: Timestamp, number: usize) -> Result<Ask> {
        let team = number / AGENTS_PER_TEAM;
        self.principal(now, &format!("acme/team-{team}"), Policy::default())?;
        let path = self.principal(now, &format!("acme/team-{team}/agent-{number}"), Policy::default())?;
        let key = self.transact(now, |tx| tx.add_key(&path, NO_SECRET, None, None))?;
        let caller = Arc::new(self.transact(now, |tx| tx.authenticate(key.id, NO_SECRET))??);
        let upstream = UPSTREAMS[team % UPSTREAMS.len()].into();
        let target = Target { upstream, route: "chat".into(), ..Target::default() };
        Ok(Ask { caller, target, quote: Arc::new(OneCent), conduct: Default::default() })
    }

    fn within_task(&mut self, now: Timestamp, ask: Ask, task_type: &str) -> Result<Ask> {
        let request = TaskRequest { task_type: Some(task_type.into()), ..TaskRequest::default() };
        let minted = self.transact(now, |tx| tx.mint_task(&ask.caller, request, NO_SECRET))?;
        let task = minted.map_err(|refusal| refusal.message)?;
        Ok(Ask { caller: Arc::new(self.transact(now, |tx| tx.authenticate_task(task.id, NO_SECRET))??), ..ask })
    }

    fn call(&mut self, now: Timestamp, ask: &Ask, output_tokens: u64) -> Result<Usd> {
        let Verdict::Admitted(call) = self.transact(now, |tx| tx.hold(ask, Duration::ZERO, 0.into()))? else {
            return Err("a call was not admitted".into());
        };
        let (rate_usd, usd) = (Usd::from_dollars(10), Usd::from_nanos(output_tokens * 10_000));
        let line = Line { item: "output".into(), quantity: output_tokens, rate_usd, per: 1_000_000, usd, model: None };
        let outcome = Outcome::settled(Amounts { usd, output_tokens, ..Amounts::default() }, vec![line]);
        self.transact(now + Duration::from_secs(2), |tx| tx.settle(&call, &outcome))?;
        Ok(usd)
    }
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [store, calls, agents, days] = &arguments[..] else { return Err("give STORE CALLS AGENTS DAYS".into()) };
    let (calls, agents, length): (u32, usize, _) = (calls.parse()?, agents.parse()?, DAY * days.parse::<u32>()?);
    let database: Box<dyn Database> = match store.contains("://") {
        true => Box::new(Postgres::open(store)?),
        false => Box::new(Sqlite::open(store.as_ref())?),
    };
    let mut seeder = Seeder(Backdater::open(database)?);
    let mut writing = Duration::ZERO;

    let end = Timestamp::from(SystemTime::now());
    let start = end - length;
    seeder.principal(start, "acme", serde_json::from_str(POLICY)?)?;
    let asks = (0..agents).map(|number| seeder.agent(start, number)).collect::<Result<Vec<_>>>()?;
    let (mut detectors, mut random) = (Detectors::default(), fastrand::Rng::with_seed(1));
    for number in 0..calls {
        let (time, agent) = (start + length / calls * number, random.usize(..agents));
        let mut ask = asks[agent].clone();
        if (agent + 1).is_multiple_of(AGENTS_PER_TASK_USER) {
            ask = seeder.within_task(time, ask, TASK_TYPES[random.usize(..TASK_TYPES.len())])?;
        }
        ask.target.model = MODELS[number as usize % MODELS.len()].into();
        let usd = seeder.call(time, &ask, random.u64(10..=100))?;
        detectors.observe(Spend { time, payer: &ask.caller.payer, usd, task: task_of(&ask.caller.payer) });
        if number % (calls / FEWEST_BATCHES).clamp(1, MOST_CALLS_PER_BATCH) == 0 {
            let started = Instant::now();
            seeder.0.commit()?;
            writing += started.elapsed();
        }
    }
    seeder.transact(end, |tx| {
        detectors.unsaved(end).for_each(|baseline| tx.put(baseline));
        Ok(())
    })?;
    let started = Instant::now();
    seeder.0.commit()?;
    println!("Writing the journal and the books took {:.1?} a call", (writing + started.elapsed()) / calls.max(1));
    Ok(())
}
