//! `mixer`: reads two columns of each type, and writes two of each in one call.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fitstore_core::error::Result;
use fitstore_core::frame::ValueType::{self, Category, Number, Text};
use fitstore_core::frame::{ColumnMut, Time};
use fitstore_core::stats::{Counts, Moments, OfColumn, Rows, Summary};
use fitstore_core::steps::{
    Columns, Kernel, NodeContext, Port, Scope, Signature, State, Step, Takes, Wiring, register,
};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stored::stored_as_json;

const TYPES: [ValueType; 8] = [Number, Number, Category, Category, Text, Text, ValueType::Time, ValueType::Time];
const OUTPUTS: [&str; 8] = ["n0", "n1", "c0", "c1", "t0", "t1", "w0", "w1"];

static ROWS_COMPUTED: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

/// How many rows the mixers with this `name` have computed since the last call.
pub fn rows_computed(name: &str) -> usize {
    ROWS_COMPUTED.lock().unwrap().remove(name).unwrap_or(0)
}

#[derive(Debug, Serialize, Deserialize)]
struct Mixer {
    name: String,
    reads: [String; 8],
}

/// The bytes of both texts, and the latest of both times.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Extents {
    bytes: usize,
    latest: i64,
}

impl Summary for Extents {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let texts = rows.columns[4..6].iter().flat_map(|column| column.texts().iter()).flatten();
        let times = rows.columns[6..].iter().flat_map(|column| column.times()).filter_map(|time| time.since_epoch());
        self.merge(Self {
            bytes: texts.map(str::len).sum(),
            latest: times.map(|time| time.as_secs()).max().unwrap_or(0),
        });
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.bytes += later.bytes;
        self.latest = self.latest.max(later.latest);
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Mixture {
    name: String,
    most: f64,
    counts: [Vec<u64>; 2],
    extents: Extents,
}

stored_as_json!(Mixture);
register!(Mixer);

impl Step for Mixer {
    const NAME: &'static str = "mixer";
    const TAKES: Takes = Takes { columns: Columns::Own, suffix: false, unseen: false };

    type Summary = ((OfColumn<Moments>, Extents), (OfColumn<Counts>, OfColumn<Counts>));
    type State = Mixture;

    fn wire(&self, _: &Scope<'_>) -> Result<Wiring> {
        let reads = self.reads.iter().zip(TYPES).map(|(name, kind)| Port::new(name, kind)).collect();
        let writes =
            OUTPUTS.iter().zip(TYPES).map(|(part, kind)| Port::new(format!("{}_{part}", self.name), kind)).collect();
        Ok(Wiring::of([Signature { reads, writes, ..Signature::default() }]))
    }

    fn start(&self, context: &NodeContext<'_>) -> Self::Summary {
        let counts = |place| OfColumn { place, summary: Counts::new(context.dictionary(place).size()) };
        ((OfColumn { place: 1, summary: Moments::default() }, Extents::default()), (counts(2), counts(3)))
    }

    fn finish(&self, ((moments, extents), (first, second)): &Self::Summary, _: &NodeContext<'_>) -> Result<Mixture> {
        let counts = [first, second].map(|counts| counts.summary.by_code.clone());
        Ok(Mixture { name: self.name.clone(), most: moments.summary.max, counts, extents: *extents })
    }
}

impl Kernel for Mixture {
    /// Each output is made from columns of other types, so that none can go astray unnoticed.
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let count = rows.columns[0].numbers().len();
        *ROWS_COMPUTED.lock().unwrap().entry(self.name.clone()).or_default() += count;
        for (row, side) in (0..count).flat_map(|row| [(row, 0), (row, 1)]) {
            let number = rows.columns[side].numbers()[row];
            let code = rows.columns[2 + side].codes()[row];
            let seen = self.counts[side].get(code as usize).copied().unwrap_or(0);
            let length = rows.columns[4 + side].texts().get(row).map(str::len);
            let second = rows.columns[6 + side].times()[row].since_epoch().map(|time| time.as_secs());
            let age = second.map_or(0, |second| (self.extents.latest - second) / 86_400);
            outputs[side].numbers()[row] =
                (number - self.most) + (seen as usize + length.unwrap_or(0)) as f64 + age as f64;
            outputs[2 + side].texts().push(Some(["even", "odd"][age.unsigned_abs() as usize % 2]));
            outputs[4 + side]
                .texts()
                .push(length.map(|length| format!("{length} of {}", self.extents.bytes)).as_deref());
            let later = second.map(|second| SignedDuration::from_secs(second + 3600 * seen as i64));
            outputs[6 + side].times()[row] = later.map_or(Time::MISSING, Time::instant);
        }
        Ok(())
    }
}

impl State for Mixture {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == TYPES).then(|| TYPES.map(|kind| if kind == Category { Text } else { kind }).into())
    }

    fn describe(&self, _: &[String]) -> Value {
        json!({ "most": self.most, "bytes": self.extents.bytes })
    }
}
