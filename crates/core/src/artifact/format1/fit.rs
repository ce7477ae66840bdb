//! The layout of a fit, in which each feature is a chain of links over one column.

use serde_json::Value;

use super::cursor::Unread;
use super::states;
use crate::artifact::envelope::Contiguous;
use crate::artifact::schema::{
    CATEGORY, DescentMessage, FeatureMessage, FitMessage, InputMessage, NUMBER, NodeMessage, OutcomeMessage,
    SplitMessage, ValueMessage,
};

/// The version of the rules for reading cells, and of every state, that format 1 stands for.
const FIRST_VERSION: u32 = 1;

/// A column of numbers. `from` is another of these, and a unit is what is now a node.
enum OldNumber {
    Input(u32),
    Mapped { unit: u32, from: u32 },
    Encoded { unit: u32, output: u32 },
    Selected { unit: u32, from: u32, place: u32 },
}

/// Where a column of categories comes from.
enum OldOrigin {
    Input,
    Number(u32),
    Combined { unit: u32, parts: Vec<u32> },
}

impl OldNumber {
    fn value(&self) -> ValueMessage {
        match *self {
            Self::Input(index) => input(NUMBER, index),
            Self::Mapped { unit, .. } => output(unit, 0),
            Self::Encoded { unit, output: place } | Self::Selected { unit, place, .. } => output(unit, place),
        }
    }
}

fn input(input_type: u32, index: u32) -> ValueMessage {
    ValueMessage { input_type, index, place: 0 }
}

fn output(node: u32, place: u32) -> ValueMessage {
    ValueMessage { input_type: 0, index: node, place }
}

pub(in crate::artifact) fn fit(body: impl Contiguous) -> Option<FitMessage> {
    let unread = &mut Unread(body);
    let spec = unread.text()?;
    let mut inputs = unread.list(|unread| unread.input(NUMBER))?;
    let numbers = unread.list(Unread::number)?;
    let categories = unread.list(|unread| Some((unread.input(CATEGORY)?, unread.origin()?)))?;
    let mut nodes = unread.list(Unread::unit)?;
    let value = |number: u32| numbers.get(number as usize).map(OldNumber::value);
    let features =
        unread.list(|unread| Some(FeatureMessage { name: unread.text()?, value: value(unread.index()?)? }))?;
    let dictionaries = unread.list(Unread::keys).filter(|dictionaries| dictionaries.len() == categories.len())?;
    let states = unread.list(Unread::bytes).filter(|states| states.len() == nodes.len())?;

    let written: Value = serde_json::from_str(&spec).ok()?;
    for (node, state) in nodes.iter_mut().zip(states) {
        node.state = states::upgrade(written["steps"][node.step as usize]["kind"].as_str()?, state)?.into();
    }
    for number in &numbers {
        let (unit, from, place) = match *number {
            OldNumber::Mapped { unit, from } => (unit, from, 0),
            OldNumber::Selected { unit, from, place } => (unit, from, place),
            OldNumber::Input(_) | OldNumber::Encoded { .. } => continue,
        };
        let node = nodes.get_mut(unit as usize)?;
        // The features that a selection dropped were not recorded. Nothing reads their places, so
        // one that it kept stands in for them.
        node.reads.resize(node.columns.len(), value(from)?);
        *node.reads.get_mut(place as usize)? = value(from)?;
    }
    for ((category, origin), dictionary) in categories.into_iter().zip(dictionaries) {
        let made_from = match origin {
            OldOrigin::Input => None,
            OldOrigin::Number(number) => Some(value(number)?),
            OldOrigin::Combined { unit, parts } => {
                nodes.get_mut(unit as usize)?.reads = parts.into_iter().map(|part| input(CATEGORY, part)).collect();
                Some(output(unit, 0))
            }
        };
        inputs.push(InputMessage { made_from, dictionary: Some(dictionary), ..category });
    }
    Some(FitMessage {
        mature: Vec::new(),
        requires: Vec::new(),
        spec,
        cell_rules: FIRST_VERSION,
        inputs,
        nodes,
        features,
        outcome: unread.optional(Unread::outcome)?,
        training: unread.distribution()?,
        descent: unread.optional(Unread::descent)?,
    })
}

impl<B: Contiguous> Unread<B> {
    fn input(&mut self, input_type: u32) -> Option<InputMessage> {
        Some(InputMessage { input_type, name: self.text()?, step: self.index()?, ..InputMessage::default() })
    }

    fn number(&mut self) -> Option<OldNumber> {
        Some(match self.integer()? {
            0 => OldNumber::Input(self.index()?),
            1 => OldNumber::Mapped { unit: self.index()?, from: self.index()? },
            2 => {
                let unit = self.index()?;
                // The unit has the category too.
                self.index()?;
                OldNumber::Encoded { unit, output: self.index()? }
            }
            3 => OldNumber::Selected { unit: self.index()?, from: self.index()?, place: self.index()? },
            _ => return None,
        })
    }

    fn origin(&mut self) -> Option<OldOrigin> {
        Some(match self.integer()? {
            0 => OldOrigin::Input,
            1 => OldOrigin::Number(self.index()?),
            2 => OldOrigin::Combined { unit: self.index()?, parts: self.list(Self::index)? },
            _ => return None,
        })
    }

    /// A node without its state. Only an encoder says here what it reads.
    fn unit(&mut self) -> Option<NodeMessage> {
        Some(NodeMessage {
            step: self.index()?,
            columns: self.list(Self::text)?,
            reads: self.optional(Self::index)?.map(|category| input(CATEGORY, category)).into_iter().collect(),
            state_version: FIRST_VERSION,
            ..NodeMessage::default()
        })
    }

    fn outcome(&mut self) -> Option<OutcomeMessage> {
        Some(OutcomeMessage { target_type: self.index()?, classes: self.list(Self::text)?, is_weighted: false })
    }

    fn descent(&mut self) -> Option<DescentMessage> {
        Some(DescentMessage {
            parent: self.digest()?,
            origin: self.digest()?,
            method: self.index()?,
            splits: self.list(|unread| {
                Some(SplitMessage { name: unread.text()?, distribution: unread.distribution()?, method: None })
            })?,
        })
    }
}
