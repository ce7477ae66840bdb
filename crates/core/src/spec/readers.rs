//! Looks ahead, for a step whose type depends on what later ones need.

use std::collections::HashMap;

use super::time::TimeSpec;
use super::written::Spec;
use crate::frame::{ValueType, loose_name};
use crate::steps::{Scope, Wiring};

/// What each step does with each name, as far as can be told from the step alone.
#[derive(Debug, Clone)]
pub(super) struct Readers(HashMap<String, Vec<(usize, Use)>>);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Use {
    Reads(ValueType),
    Writes,
}

impl Readers {
    pub fn new(spec: &Spec) -> Self {
        let mut uses: HashMap<String, Vec<_>> = HashMap::new();
        for (index, written) in spec.steps.iter().enumerate() {
            let wiring = written.step.wiring(&Scope {
                time: spec.time.as_ref().map(TimeSpec::in_scope),
                columns: written.common.columns.as_deref().unwrap_or_default(),
                suffix: written.common.suffix.as_deref().unwrap_or_default(),
                target: spec.target.as_ref().map(|target| target.kind),
                target_column: spec.target_column(),
                spelling_of: &|_| None,
                read_elsewhere: &|_| None,
                read_later: &|_| None,
                type_of: &|_| None,
                depends_on_labels: &|_| false,
            });
            // A step that cannot tell its own types takes them from the earlier ones.
            let Ok(Wiring { signatures, .. }) = wiring else { continue };
            for signature in signatures {
                let reads =
                    signature.reads.iter().chain(&signature.learns_from).map(|port| (port, Use::Reads(port.kind)));
                for (port, used) in reads.chain(signature.writes.iter().map(|port| (port, Use::Writes))) {
                    uses.entry(loose_name(&port.name)).or_default().push((index, used));
                }
            }
        }
        Self(uses)
    }

    /// See [`Scope::read_later`].
    pub fn after(&self, step: usize, name: &str) -> Option<ValueType> {
        let later = self.0.get(&loose_name(name))?.iter().filter(|&&(index, _)| index > step).map(|&(_, used)| used);
        let is_read = |&kind: &ValueType| {
            // An encoding replaces the numbers under a name, and leaves its text and categories to be read.
            let is_hidden = |&used: &Use| used == Use::Writes && kind == ValueType::Number;
            later.clone().take_while(|used| !is_hidden(used)).any(|used| used == Use::Reads(kind))
        };
        [ValueType::Number, ValueType::Text, ValueType::Category].into_iter().find(is_read)
    }
}
