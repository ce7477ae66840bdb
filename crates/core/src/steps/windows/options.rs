//! The options of `target` and `aggregate` in a spec that has `[time]`, and how they are fitted.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::measure::Measure;
use super::rule::{Formula, Rule};
use super::slider::Span;
use super::state::{Source, Windows};
use super::sums::PeriodSums;
use super::sweep::Sweep;
use crate::error::{Error, Reason, Result};
use crate::frame::ValueType;
use crate::limits;
use crate::stats::Timeline;
use crate::steps::aggregate::Aggregate;
use crate::steps::context::NodeContext;
use crate::steps::kind::{AnyStep, parse_options};
use crate::steps::refusals::require;
use crate::steps::state::Kernel;
use crate::steps::step::{Step, Takes};
use crate::steps::target_encoding::{Smoothing, Target};
use crate::steps::wiring::{Needs, Port, Scope, Wiring};

/// What a key takes in a page's index and text, roughly.
const KEY_BYTES: usize = 56;

/// Reads a step of this `kind` as one with windows, if it is: it has `over`, or `[time]` gives it one by default.
pub fn parse(kind: &str, options: &Map<String, Value>, has_time: bool) -> Result<Option<Arc<dyn AnyStep>>> {
    let has_over = options.contains_key("over");
    if ![Target::NAME, Aggregate::NAME].contains(&kind) || !(has_over || has_time && !options.contains_key("scheme")) {
        return Ok(None);
    }
    require(has_time, "`over` needs a [time] table, with the `column` that has each row's time")?;
    require(
        !options.contains_key("scheme"),
        "give `over` or `scheme`, not both: a window never sees a row's own label",
    )?;
    let options = Value::Object(options.clone());
    Ok(Some(match kind {
        Target::NAME => Arc::new(Over::<Target>::parse(options)?),
        _ => Arc::new(Over::<Aggregate>::parse(options)?),
    }))
}

/// A step that can be taken over windows.
pub(super) trait Windowed: Step + Clone {
    /// Its formula for so many `windows`, before any m is learned.
    fn formula(&self, windows: usize, context: &NodeContext<'_>) -> Result<Formula>;

    /// How it chooses m, if it has one.
    fn smoothing(&self) -> Option<Smoothing> {
        None
    }
}

impl Windowed for Aggregate {
    fn formula(&self, _: usize, _: &NodeContext<'_>) -> Result<Formula> {
        Ok(Formula::Statistics(self.statistics().to_vec()))
    }
}

impl Windowed for Target {
    fn formula(&self, windows: usize, context: &NodeContext<'_>) -> Result<Formula> {
        let m = if let Smoothing::Fixed(m) = self.smoothing { m } else { 0.0 };
        let classes = context.outcome().response_names().unwrap_or_default().to_vec();
        Ok(Formula::Encoding { m_by_window: vec![m; windows], pinned: self.pinned(context.outcome())?, classes })
    }

    fn smoothing(&self) -> Option<Smoothing> {
        Some(self.smoothing)
    }
}

/// The options of the step `S`, and its windows.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value", bound = "S: Windowed")]
pub(super) struct Over<S: Windowed> {
    step: S,
    /// Without it there is one window, which has no start and adds nothing to the features' names.
    over: Option<Vec<String>>,
}

impl<S: Windowed> Over<S> {
    fn parse(mut options: Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct Own {
            over: Option<Vec<String>>,
        }
        let Own { over } = parse_options(options.clone())?;
        options.as_object_mut().map(|options| options.shift_remove("over"));
        Ok(Self { step: parse_options(options)?, over })
    }

    fn spans(&self, timeline: &Timeline) -> Result<Vec<Span>> {
        let Some(over) = &self.over else { return Ok(vec![None]) };
        limits::WINDOWS.check(over.len())?;
        let span = |text: &String| (text != "all").then(|| timeline.count("over", text)).transpose();
        let spans: Vec<Span> = over.iter().map(span).collect::<Result<_>>()?;
        require(!spans.is_empty(), "`over` is empty; name at least one window")?;
        require(!spans.contains(&Some(0)), "a window in `over` must have at least one period")?;
        require(HashSet::<_>::from_iter(&spans).len() == spans.len(), "`over` must name each window once")?;
        Ok(spans)
    }

    fn rule(&self, context: &NodeContext<'_>) -> Result<Rule> {
        let spans = self.spans(&context.timeline())?;
        Ok(Rule { formula: self.step.formula(spans.len(), context)?, spans })
    }
}

impl<S: Windowed> TryFrom<Value> for Over<S> {
    type Error = Error;

    fn try_from(options: Value) -> Result<Self> {
        Self::parse(options)
    }
}

impl<S: Windowed> From<Over<S>> for Value {
    fn from(Over { step, over }: Over<S>) -> Self {
        let mut options = step.options();
        // Its default is for a step without windows.
        options.as_object_mut().map(|options| options.shift_remove("scheme"));
        over.into_iter().for_each(|over| options["over"] = over.into());
        options
    }
}

impl<S: Windowed> Step for Over<S> {
    const NAME: &'static str = S::NAME;
    /// Keys come and go, so none is refused for being unseen.
    const TAKES: Takes = Takes::MAP;

    type Summary = PeriodSums;
    type State = Windows;

    /// That of the step without windows, which also reads the time and writes each name once for each window.
    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let (time, timeline) = scope.time.expect("a step has windows only if its spec has a time");
        let spans = self.spans(&timeline)?;
        let is_supported = self.step.smoothing() != Some(Smoothing::ScikitLearn);
        require(is_supported, "a window's `smoothing` is \"auto\" or a number")?;
        let Wiring { mut signatures, needs } = self.step.wire(&Scope { suffix: "", ..*scope })?;
        let windows =
            self.over.as_ref().map_or(vec![String::new()], |over| over.iter().map(|text| format!("_{text}")).collect());
        for signature in &mut signatures {
            let writes = std::mem::take(&mut signature.writes);
            for window in &windows {
                let name = |port: &Port| Port::new(format!("{}{window}{}", port.name, scope.suffix), port.kind);
                signature.writes.extend(writes.iter().map(name));
            }
            signature.reads.push(Port::new(time, ValueType::Time));
        }
        let delay = if needs.labels { timeline.label_delay } else { 0 };
        let lookback = spans.iter().map(|span| span.unwrap_or(1) + delay).max();
        Ok(Wiring { signatures, needs: Needs { labels: needs.labels, lookback, ..Needs::default() } })
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        let Ok(rule) = self.rule(context) else { return 0 };
        let cell = size_of::<u32>() + rule.formula.measure().width() * size_of::<f64>();
        let cells = context.rows.min(context.dictionary(0).size().saturating_mul(context.periods));
        cells * (3 * cell + (1 + rule.outputs()) * size_of::<f64>() + KEY_BYTES)
    }

    fn start(&self, context: &NodeContext<'_>) -> PeriodSums {
        let formula = self.step.formula(1, context);
        // A formula that is wrong is refused when the node is finished.
        PeriodSums::new(formula.map_or(Measure::Labels, |formula| formula.measure()), context.timeline())
    }

    fn finish(&self, sums: &PeriodSums, context: &NodeContext<'_>) -> Result<Windows> {
        let mut rule = self.rule(context)?;
        if self.step.smoothing() == Some(Smoothing::Auto) {
            let weight: f64 = sums.by_period().values().map(|sums| sums.total[0]).sum();
            if weight == 0.0 {
                return Err(Reason::CannotFit.because("no row has a label that is old enough to choose `smoothing` by"));
            }
            // An m is a weight, so the weights' unit must not decide.
            let best =
                Sweep::new(&rule, sums, context.timeline(), context.horizon()).best_m(weight / context.labels as f64);
            if let Formula::Encoding { m_by_window, .. } = &mut rule.formula {
                *m_by_window = best;
            }
        }
        Ok(Windows { rule: Arc::new(rule), source: Source::Training(sums.clone()) })
    }

    fn training_kernel(
        &self,
        sums: &PeriodSums,
        state: &Windows,
        context: &NodeContext<'_>,
    ) -> Option<Box<dyn Kernel>> {
        Some(Box::new(Sweep::new(&state.rule, sums, context.timeline(), context.horizon()).features()))
    }
}
