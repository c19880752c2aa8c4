//! Past calls from a CSV file, put in time order.

use std::{hash::BuildHasher, io::Read};

use foldhash::{HashMap, quality::FixedState};
use outlay_core::{Amounts, PriceTier, PrincipalPath, Timestamp, Usd};
use outlay_pricing::PriceList;
use smol_str::SmolStr;

use super::PastCall;
use crate::sheet::{Column, Dates, Sheet, SheetError};

/// Each takes 40 bytes of memory.
const MOST_ROWS: usize = 100_000_000;
const MOST_NAMES: usize = 2_000_000;
const LONGEST_LABEL: usize = 256;

const COLUMNS: [Column; 6] = [
    Column { names: &["time", "timestamp", "admitted_at", "date"], is_required: true },
    Column { names: &["principal"], is_required: true },
    Column { names: &["usd", "cost_usd"], is_required: true },
    Column { names: &["task", "task_id"], is_required: false },
    Column { names: &["task_type"], is_required: false },
    Column { names: &["model"], is_required: false },
];
const TIME: usize = 0;
const PRINCIPAL: usize = 1;
const USD: usize = 2;
const TASK: usize = 3;
const TASK_TYPE: usize = 4;
const MODEL: usize = 5;

struct Row {
    time: Timestamp,
    usd: Usd,
    /// Zero for none.
    task: u64,
    principal: u32,
    task_type: u32,
    model: u32,
}

/// The distinct values of a column.
struct Names<T> {
    places: HashMap<SmolStr, u32>,
    values: Vec<T>,
    /// The place of the empty value, which a column that is missing has in every row.
    blank: Option<u32>,
}

impl<T> Names<T> {
    fn new() -> Self {
        Self { places: HashMap::default(), values: Vec::new(), blank: None }
    }

    fn place_of(
        &mut self,
        sheet: &Sheet<'_>,
        column: usize,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<u32, SheetError> {
        let text = sheet.text(column)?;
        if let Some(place) = if text.is_empty() { self.blank } else { self.places.get(&*text).copied() } {
            return Ok(place);
        }
        if self.values.len() == MOST_NAMES {
            return Err(sheet.fault(column, &format!("is one more than the {MOST_NAMES} names that a column may have")));
        }
        self.values.push(parse(&text).map_err(|problem| sheet.problem(problem))?);
        let place = self.values.len() as u32 - 1;
        Ok(*if text.is_empty() { self.blank.insert(place) } else { self.places.entry(text.into()).or_insert(place) })
    }

    fn at(&self, place: u32) -> &T {
        &self.values[place as usize]
    }
}

pub struct History {
    rows: Vec<Row>,
    principals: Names<PrincipalPath>,
    task_types: Names<SmolStr>,
    models: Names<(SmolStr, PriceTier)>,
}

impl History {
    pub fn read(source: impl Read, dates: Dates) -> Result<Self, SheetError> {
        let mut sheet = Sheet::open(source, &COLUMNS, dates)?;
        let (mut rows, mut principals, mut task_types, mut models) =
            (Vec::new(), Names::new(), Names::new(), Names::new());
        while sheet.advance()? {
            if rows.len() == MOST_ROWS {
                return Err(sheet.problem(format!("a file has at most {MOST_ROWS} rows")));
            }
            let time = sheet.time(TIME)?;
            let principal =
                principals.place_of(&sheet, PRINCIPAL, |text| text.parse().map_err(|error| format!("{error}")))?;
            let task = sheet.text(TASK)?;
            // Two principals may each have a task 1.
            let task = if task.is_empty() { 0 } else { FixedState::default().hash_one((principal, &task)).max(1) };
            let task_type = task_types.place_of(&sheet, TASK_TYPE, label)?;
            let model = models.place_of(&sheet, MODEL, |text| Ok((label(text)?, PriceTier::Premium)))?;
            rows.push(Row { time, usd: sheet.usd(USD)?, task, principal, task_type, model });
        }
        if rows.is_empty() {
            return Err(SheetError::File("the file has a header and no rows".into()));
        }
        rows.sort_by_key(|row| row.time);
        Ok(Self { rows, principals, task_types, models })
    }

    /// Gives each model the name and the price tier that rules would see. One that no list has stays in the dearest.
    pub fn identify_models(&mut self, price_lists: &[PriceList], now: Timestamp) {
        for written in &mut self.models.values {
            if let Some(model) = price_lists.iter().find_map(|list| list.get(&written.0)) {
                *written = (model.name.clone(), model.price_tier(now));
            }
        }
    }

    pub fn calls(&self) -> impl ExactSizeIterator<Item = PastCall<'_>> {
        self.rows.iter().map(|row| {
            let cost = Amounts { usd: row.usd, requests: 1, ..Amounts::default() };
            let (model, price_tier) = self.models.at(row.model);
            PastCall {
                admitted_at: row.time,
                closed_at: row.time,
                principal: self.principals.at(row.principal),
                model,
                price_tier: *price_tier,
                held: cost,
                cost,
                task: (row.task != 0).then(|| (row.task, self.task_types.at(row.task_type).as_str())),
            }
        })
    }
}

fn label(text: &str) -> Result<SmolStr, String> {
    let problem = || format!("a task type or a model is at most {LONGEST_LABEL} bytes long");
    (text.len() <= LONGEST_LABEL).then(|| text.into()).ok_or_else(problem)
}
