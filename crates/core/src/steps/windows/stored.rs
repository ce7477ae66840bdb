//! The stored forms of a node's rule and of a page.

use std::sync::Arc;

use bytes::Bytes;

use super::page::Page;
use super::rule::{Formula, Rule};
use super::state::{Source, Windows};
use crate::frame::{Keys, KeysMessage};
use crate::limits;
use crate::stats::Period;
use crate::steps::aggregate::Statistic;
use crate::stored::{Stored, pack_floats, unpack_floats};

/// The stored state. It has either `statistics` or `m`.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RuleMessage {
    /// How many periods each window has, or 0 if it has no start.
    #[prost(uint32, repeated, tag = 1)]
    spans: Vec<u32>,
    #[prost(string, repeated, tag = 2)]
    statistics: Vec<String>,
    /// Packed floats: one for each window.
    #[prost(bytes = "bytes", tag = 3)]
    m: Bytes,
    /// Packed floats: the prior of each response, if it is pinned.
    #[prost(bytes = "bytes", tag = 4)]
    pinned: Bytes,
    #[prost(string, repeated, tag = 5)]
    classes: Vec<String>,
}

impl Stored for Windows {
    type Message = RuleMessage;

    fn to_message(&self) -> RuleMessage {
        let spans = self.rule.spans.iter().map(|span| span.unwrap_or(0) as u32).collect();
        match &self.rule.formula {
            Formula::Statistics(statistics) => {
                let statistics = statistics.iter().map(|statistic| statistic.name().to_owned()).collect();
                RuleMessage { spans, statistics, ..RuleMessage::default() }
            }
            Formula::Encoding { m_by_window, pinned, classes } => RuleMessage {
                spans,
                statistics: Vec::new(),
                m: pack_floats(m_by_window),
                pinned: pack_floats(pinned.as_deref().unwrap_or_default()),
                classes: classes.clone(),
            },
        }
    }

    fn from_message(RuleMessage { spans, statistics, m, pinned, classes }: RuleMessage) -> Option<Self> {
        let formula = if statistics.is_empty() {
            let m_by_window = unpack_floats(&m).filter(|m| m.len() == spans.len())?;
            let pinned = unpack_floats(&pinned).filter(|priors| [0, classes.len().max(1)].contains(&priors.len()))?;
            Formula::Encoding { m_by_window, pinned: (!pinned.is_empty()).then_some(pinned), classes }
        } else {
            Formula::Statistics(statistics.iter().map(|name| Statistic::named(name)).collect::<Option<_>>()?)
        };
        let is_sound = (1..=limits::WINDOWS.most).contains(&spans.len())
            && formula.outputs() <= limits::CLASSES.most
            && spans.iter().all(|&span| span as usize <= limits::PERIODS.most);
        let spans = spans.into_iter().map(|span| (span > 0).then_some(span as Period)).collect();
        is_sound.then(|| Self { rule: Arc::new(Rule { spans, formula }), source: Source::Nothing })
    }
}

/// A stored page.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PageMessage {
    #[prost(uint64, tag = 1)]
    rows: u64,
    #[prost(uint64, tag = 2)]
    labels: u64,
    /// The category input that each list of `keys` belongs to.
    #[prost(uint32, repeated, tag = 3)]
    inputs: Vec<u32>,
    #[prost(message, repeated, tag = 4)]
    keys: Vec<KeysMessage>,
    /// Packed floats, by track.
    #[prost(bytes = "bytes", repeated, tag = 5)]
    cells: Vec<Bytes>,
}

impl Stored for Page {
    type Message = PageMessage;

    fn to_message(&self) -> PageMessage {
        PageMessage {
            rows: self.rows,
            labels: self.labels,
            inputs: self.keys.keys().map(|&input| input as u32).collect(),
            keys: self.keys.values().map(|keys| keys.dictionary.as_keys().to_message()).collect(),
            cells: self.cells.iter().map(|cells| pack_floats(cells)).collect(),
        }
    }

    fn from_message(PageMessage { rows, labels, inputs, keys, cells }: PageMessage) -> Option<Self> {
        let keys =
            inputs.into_iter().zip(keys).map(|(input, keys)| Some((input as usize, Keys::from_message(keys)?.into())));
        let cells = cells.iter().map(|cells| unpack_floats(cells));
        Some(Self { rows, labels, keys: keys.collect::<Option<_>>()?, cells: cells.collect::<Option<_>>()? })
    }
}
