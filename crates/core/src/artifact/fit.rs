//! A fit and its graph, to and from their messages.

use std::sync::Arc;

use prost::Message;
use rayon::prelude::*;

use super::envelope::{Body, Contiguous, FIT, read_digest, write_digest};
use super::schema::{
    self, DescentMessage, FeatureMessage, FitMessage, InputMessage, NodeMessage, OutcomeMessage, PrefaceMessage,
    SplitMessage, ValueMessage,
};
use super::{format1, requirements};
use crate::error::{Reason, Result};
use crate::frame::{Dictionary, Keys, ValueType};
use crate::spec::Spec;
use crate::stats::{Distribution, Outcome, TargetType};
use crate::steps::target_encoding::Method;
use crate::stored::{Stored, optional, repeated};
use crate::transform::{Descent, Fit, Graph, Input, NamedValue, Node, UsedSplit, ValueId};

const INPUT_TYPES: [(u32, ValueType); 4] = [
    (schema::NUMBER, ValueType::Number),
    (schema::CATEGORY, ValueType::Category),
    (schema::TEXT, ValueType::Text),
    (schema::TIME, ValueType::Time),
];
const TARGET_TYPES: [(u32, TargetType); 3] =
    [(0, TargetType::Binary), (1, TargetType::Multiclass), (2, TargetType::Continuous)];
const METHODS: [(u32, Method); 4] = [(0, Method::Mix), (1, Method::Mean), (2, Method::Pool), (3, Method::Shift)];

fn number_of<T: PartialEq>(table: &[(u32, T)], wanted: T) -> u32 {
    table.iter().find(|(_, variant)| *variant == wanted).expect("every variant has a stored number").0
}

fn variant_of<T: Copy>(table: &[(u32, T)], wanted: u32) -> Option<T> {
    table.iter().find(|(number, _)| *number == wanted).map(|&(_, variant)| variant)
}

impl Fit {
    /// Its bytes in today's format, without any history.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut dictionaries = self.dictionaries.iter().map(|dictionary| dictionary.as_keys().to_message());
        let input = |(kind, input): (ValueType, &Input)| InputMessage {
            input_type: number_of(&INPUT_TYPES, kind),
            name: input.name.clone(),
            step: input.step as u32,
            made_from: input.made_from.as_ref().map(ValueId::to_message),
            dictionary: if kind == ValueType::Category { dictionaries.next() } else { None },
            had_leading_zeros: input.had_leading_zeros,
        };
        let node = |node: &Node| {
            let step = self.spec.step(node.step);
            NodeMessage {
                step: node.step as u32,
                reads: node.reads.iter().map(ValueId::to_message).collect(),
                columns: node.columns.clone(),
                state_version: step.kind().state_version,
                state: step.encode_state(&*node.state).into(),
                learned_from: node.learned_from.iter().map(ValueId::to_message).collect(),
            }
        };
        let feature =
            |feature: &NamedValue| FeatureMessage { name: feature.name.clone(), value: feature.value.to_message() };
        FIT.encode_message(&FitMessage {
            requires: requirements::of(self),
            spec: self.spec.to_json().to_string(),
            cell_rules: requirements::version_of(self.cell_rules),
            inputs: self.graph.all_inputs().map(input).collect(),
            nodes: self.graph.nodes.par_iter().map(node).collect(),
            features: self.graph.features.iter().map(feature).collect(),
            outcome: self.outcome.as_ref().map(Outcome::to_message),
            training: self.training.to_message(),
            descent: self.descent.as_ref().map(Descent::to_message),
            mature: self.mature.iter().flat_map(|periods| [periods.start, periods.end]).collect(),
        })
    }

    pub(super) fn decode(bytes: impl Contiguous) -> Result<Self> {
        let body = Body::open(FIT, bytes)?;
        if let Body::Format2(body) = &body {
            let preface = PrefaceMessage::decode(body.chunk()).map_err(|cause| FIT.damaged(cause))?;
            requirements::check(&preface.requires)?;
        }
        let message = body.decode(FIT, format1::fit)?;
        let written = serde_json::from_str(&message.spec).map_err(|cause| FIT.damaged(cause))?;
        // Whoever wrote the spec had checked it, so what is refused now is an option that it knew.
        let spec = Spec::from_value(written)
            .map_err(|refusal| requirements::newer(format_args!("an option that this release lacks: {refusal}")))?;
        assemble(spec, message).ok_or_else(|| Reason::Damaged.because("the fit's parts do not match each other"))
    }
}

fn assemble(spec: Spec, message: FitMessage) -> Option<Fit> {
    let known_step = |step: u32| Some(step as usize).filter(|&step| step < spec.steps.len());
    let mut graph = Graph::default();
    let mut dictionaries = Vec::new();
    for InputMessage { input_type, name, step, made_from, dictionary, had_leading_zeros } in message.inputs {
        let kind = variant_of(&INPUT_TYPES, input_type)?;
        if kind == ValueType::Category {
            dictionaries.push(Arc::new(Dictionary::from(Keys::from_message(dictionary?)?)));
        }
        graph.inputs[kind].push(Input {
            name,
            step: known_step(step)?,
            made_from: optional(made_from)?,
            had_leading_zeros,
        });
    }
    for NodeMessage { step, reads, columns, state_version, state, learned_from } in message.nodes {
        let index = known_step(step)?;
        let step = Some(spec.step(index)).filter(|step| (1..=step.kind().state_version).contains(&state_version))?;
        let learned_from =
            repeated(learned_from).filter(|values| values.iter().all(|&value| graph.kind(value).is_some()))?;
        let node = graph.add(index, repeated(reads)?, columns, step.decode_state(state)?)?;
        graph.nodes[node].learned_from = learned_from;
    }
    for FeatureMessage { name, value } in message.features {
        graph.features.push(NamedValue { name, value: ValueId::from_message(value)? });
    }
    let training = Distribution::from_message(message.training).filter(|training| {
        training.numbers.len() == graph.inputs[ValueType::Number].len()
            && training.categories.len() == dictionaries.len()
            && training.texts.len() == graph.inputs[ValueType::Text].len()
            && training.times.len() == graph.inputs[ValueType::Time].len()
    })?;
    let descent = optional::<Descent>(message.descent)?;
    let mut used = descent.iter().flat_map(|descent| &descent.splits);
    used.all(|split| split.distribution.is_split_of(&training)).then_some(Fit {
        mature: message.mature.first_chunk().map(|&[start, end]| start..end),
        history: None,
        cell_rules: requirements::cell_rules(message.cell_rules)?,
        outcome: optional(message.outcome)?,
        training: Arc::new(training),
        descent,
        spec,
        graph,
        dictionaries,
    })
}

impl Stored for ValueId {
    type Message = ValueMessage;

    fn to_message(&self) -> ValueMessage {
        match *self {
            Self::Input(kind, at) => {
                ValueMessage { input_type: number_of(&INPUT_TYPES, kind), index: at as u32, place: 0 }
            }
            Self::Output { node, place } => ValueMessage { input_type: 0, index: node as u32, place: place as u32 },
        }
    }

    fn from_message(ValueMessage { input_type, index, place }: ValueMessage) -> Option<Self> {
        Some(match input_type {
            0 => Self::Output { node: index as usize, place: place as usize },
            _ => Self::Input(variant_of(&INPUT_TYPES, input_type)?, index as usize),
        })
    }
}

impl Stored for Outcome {
    type Message = OutcomeMessage;

    fn to_message(&self) -> OutcomeMessage {
        let target_type = number_of(&TARGET_TYPES, self.kind);
        OutcomeMessage { target_type, classes: self.classes.clone(), is_weighted: self.is_weighted }
    }

    fn from_message(OutcomeMessage { target_type, classes, is_weighted }: OutcomeMessage) -> Option<Self> {
        Some(Self { kind: variant_of(&TARGET_TYPES, target_type)?, classes, is_weighted })
    }
}

impl Stored for Descent {
    type Message = DescentMessage;

    fn to_message(&self) -> DescentMessage {
        let split = |split: &UsedSplit| SplitMessage {
            name: split.name.clone(),
            distribution: split.distribution.to_message(),
            method: Some(number_of(&METHODS, split.method)),
        };
        DescentMessage {
            parent: write_digest(self.parent),
            origin: write_digest(self.origin),
            method: number_of(&METHODS, self.method),
            splits: self.splits.iter().map(split).collect(),
        }
    }

    fn from_message(message: DescentMessage) -> Option<Self> {
        let split = |SplitMessage { name, distribution, method }| {
            let method = variant_of(&METHODS, method.unwrap_or(message.method))?;
            Some(UsedSplit { name, method, distribution: Arc::new(Distribution::from_message(distribution)?) })
        };
        Some(Self {
            parent: read_digest(&message.parent)?,
            origin: read_digest(&message.origin)?,
            method: variant_of(&METHODS, message.method)?,
            splits: message.splits.into_iter().map(split).collect::<Option<_>>()?,
        })
    }
}
