//! What the simulated company did in the two weeks before the demo.

use std::time::Duration;

use fastrand::Rng;
use outlay_core::{DAY, HOUR, MINUTE, Timestamp};

use super::company::{
    CODE_REVIEW, FREE_PLAN, INDEXER, PRO_PLAN, PRODUCTION, REGULARS, RESEARCH, STAGING, TRIAGE, VENDOR,
};

pub const LENGTH: Duration = DAY.saturating_mul(14);
const INDEXING_INTERVAL: Duration = MINUTE.saturating_mul(15);
const RUNAWAY_BEGAN_AGO: Duration = MINUTE.saturating_mul(30);
const RUNAWAY_CALLS: u32 = 72;
const RUNAWAY_INTERVAL: Duration = Duration::from_secs(20);

/// How busy each hour of the day is, in percent of the busiest.
const HOURLY_PERCENT: [u32; 24] =
    [14, 10, 8, 8, 10, 14, 24, 42, 68, 90, 100, 96, 80, 88, 98, 94, 82, 64, 48, 40, 34, 28, 22, 18];
const WEEKEND_PERCENT: u32 = 40;

/// A kind of call, by its typical size.
#[derive(Clone, Copy)]
pub struct Work {
    pub model: &'static str,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Copy)]
pub enum Job {
    Call(&'static str, Work),
    Task {
        agent: &'static str,
        partner: Option<&'static str>,
        task_type: &'static str,
        helpers: &'static [&'static str],
        work: Work,
    },
    Visit(u16, Work),
}

const fn work(model: &'static str, input_tokens: u64, output_tokens: u64) -> Work {
    Work { model, input_tokens, output_tokens }
}

const fn task(agent: &'static str, task_type: &'static str, helpers: &'static [&'static str], work: Work) -> Job {
    Job::Task { agent, partner: None, task_type, helpers, work }
}

/// Each with how often it comes in ten of the busiest hours.
const ROUTINE: [(u32, Job); 8] = [
    (100, Job::Call(PRODUCTION, work("claude-sonnet-5-6", 14_000, 700))),
    (6, Job::Call(STAGING, work("claude-haiku-5-5", 9_000, 500))),
    (25, Job::Call(FREE_PLAN, work("gpt-6-luna", 6_000, 500))),
    (45, Job::Call(PRO_PLAN, work("gpt-6.2-sol", 18_000, 1_500))),
    (20, task(TRIAGE, "triage", &[], work("gpt-6.1-terra", 12_000, 600))),
    (20, task(CODE_REVIEW, "review", &["security", "tests"], work("claude-sonnet-5-6", 14_000, 900))),
    (10, task(RESEARCH, "research", &["search", "writer"], work("gpt-6.2-sol", 12_000, 900))),
    (
        1,
        Job::Task {
            agent: RESEARCH,
            partner: Some(VENDOR),
            task_type: "partner-job",
            helpers: &["analyst"],
            work: work("gpt-6.1-terra", 9_000, 900),
        },
    ),
];

/// In the order of time.
pub fn jobs(end: Timestamp, random: &mut Rng) -> Vec<(Timestamp, Job)> {
    let (start, mut jobs) = (end - LENGTH, Vec::new());
    let every =
        |interval: Duration| (0..).map(move |count| start + interval * count).take_while(move |time| *time < end);
    for hour in every(HOUR) {
        for (frequency, job) in ROUTINE {
            // In ten-thousandths of a job, rounded at random.
            let expected = frequency * busy_percent(hour) * random.u32(6..=14);
            for _ in 0..(expected + random.u32(..10_000)) / 10_000 {
                jobs.push((hour + Duration::from_secs(random.u64(..HOUR.as_secs())), job));
            }
        }
    }
    for day in every(DAY) {
        let visit = |regular| Job::Visit(regular, work("claude-haiku-5-5", 1_500, 300));
        jobs.extend((0..REGULARS).map(|regular| (day + MINUTE * random.u32(..24 * 60), visit(regular))));
    }
    jobs.extend(every(INDEXING_INTERVAL).map(|time| (time, Job::Call(INDEXER, work("gpt-6.1-terra", 16_000, 400)))));
    let runaway = Job::Call(INDEXER, work("gpt-6.2-sol", 150_000, 2_500));
    jobs.extend((0..RUNAWAY_CALLS).map(|count| (end - RUNAWAY_BEGAN_AGO + RUNAWAY_INTERVAL * count, runaway)));
    jobs.sort_by_key(|(time, _)| *time);
    jobs
}

fn busy_percent(time: Timestamp) -> u32 {
    let civil = jiff::tz::Offset::UTC.to_datetime(time.into());
    let is_weekend = civil.weekday().to_monday_one_offset() > 5;
    HOURLY_PERCENT[usize::from(civil.hour().unsigned_abs())] * if is_weekend { WEEKEND_PERCENT } else { 100 } / 100
}
