//! The step's options, and its state.

use std::collections::HashSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parts::Part;
use super::zone::{LocalTime, Zone};
use crate::digest::Digest;
use crate::error::Result;
use crate::frame::{ColumnMut, TimeFormat, ValueType};
use crate::register;
use crate::stats::Rows;
use crate::steps::context::NodeContext;
use crate::steps::refusals::require;
use crate::steps::state::{Kernel, State};
use crate::steps::step::{Meaning, Step};
use crate::steps::wiring::{Port, Scope, Signature, Wiring};
use crate::stored::Stored;

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Date {
    parts: Vec<Part>,
    /// Whether each part that recurs also gives its sine and cosine.
    cyclic: bool,
    zone: String,
    /// How its columns are written. It applies when their cells are read, and so to every step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) format: Option<TimeFormat>,
}

impl Default for Date {
    fn default() -> Self {
        Self { parts: vec![Part::Month, Part::Weekday, Part::Hour], cyclic: false, zone: "UTC".into(), format: None }
    }
}

/// The state.
#[derive(Debug)]
pub struct Calendar {
    parts: Vec<Part>,
    cyclic: bool,
    zone: Zone,
}

/// What one output makes of its part.
#[derive(Debug, Clone, Copy)]
enum Shape {
    Plain,
    Sine,
    Cosine,
}

register!(Date);

impl Step for Date {
    const NAME: &'static str = "date";
    const MEANING: Meaning = Meaning::Options { except: &["parts", "cyclic"] };

    type Summary = ();
    type State = Calendar;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require(!self.parts.is_empty(), "`parts` is empty; name at least one")?;
        require(HashSet::<_>::from_iter(&self.parts).len() == self.parts.len(), "`parts` must name each part once")?;
        let calendar = self.calendar()?;
        let signature = |read: Port| {
            let write = |(part, shape): (Part, Shape)| {
                Port::new(format!("{}{}_{}{}", read.name, scope.suffix, part.name(), shape.ending()), ValueType::Number)
            };
            Signature { writes: calendar.shapes().map(write).collect(), reads: vec![read], ..Signature::default() }
        };
        Ok(Wiring::of(scope.ports(ValueType::Time).into_iter().map(signature)))
    }

    fn start(&self, _: &NodeContext<'_>) {}

    fn finish(&self, (): &(), _: &NodeContext<'_>) -> Result<Calendar> {
        self.calendar()
    }
}

impl Date {
    fn calendar(&self) -> Result<Calendar> {
        Ok(Calendar { parts: self.parts.clone(), cyclic: self.cyclic, zone: Zone::named(&self.zone)? })
    }
}

impl Shape {
    fn ending(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Sine => "_sin",
            Self::Cosine => "_cos",
        }
    }

    fn of(self, part: Part, time: &LocalTime) -> f64 {
        match self {
            Self::Plain => part.of(time),
            Self::Sine => libm::sin(part.angle(time)),
            Self::Cosine => libm::cos(part.angle(time)),
        }
    }
}

impl Calendar {
    /// Its outputs, in order.
    fn shapes(&self) -> impl Iterator<Item = (Part, Shape)> {
        self.parts.iter().flat_map(|&part| {
            let count = if self.cyclic && part.recurs() { 3 } else { 1 };
            [Shape::Plain, Shape::Sine, Shape::Cosine].into_iter().take(count).map(move |shape| (part, shape))
        })
    }
}

impl Kernel for Calendar {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let times: Vec<_> = rows.columns[0].times().iter().map(|&time| self.zone.local(time)).collect();
        for ((part, shape), output) in self.shapes().zip(outputs) {
            for (value, time) in output.numbers().iter_mut().zip(&times) {
                *value = time.as_ref().map_or(f64::NAN, |time| shape.of(part, time));
            }
        }
        Ok(())
    }
}

impl State for Calendar {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == [ValueType::Time]).then(|| self.shapes().map(|_| ValueType::Number).collect())
    }

    /// `rules` is a hash, by which `diff` shows that a zone's rules changed between two fits.
    fn describe(&self, _: &[String]) -> Value {
        let rules = Digest::of(&self.zone.tzif).hex()[..8].to_owned();
        json!({ "parts": self.parts, "zone": self.zone.name, "rules": rules })
    }

    fn explain(&self, row: &Rows<'_>, _: usize) -> Value {
        let clock = self.zone.local(row.columns[0].times()[0]).map(|time| time.clock.to_string());
        json!({ "zone": self.zone.name, "clock": clock })
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct CalendarMessage {
    #[prost(string, repeated, tag = 1)]
    parts: Vec<String>,
    #[prost(bool, tag = 2)]
    cyclic: bool,
    #[prost(string, tag = 3)]
    zone: String,
    #[prost(bytes = "bytes", tag = 4)]
    tzif: Bytes,
}

impl Stored for Calendar {
    type Message = CalendarMessage;

    fn to_message(&self) -> CalendarMessage {
        CalendarMessage {
            parts: self.parts.iter().map(|part| part.name().to_owned()).collect(),
            cyclic: self.cyclic,
            zone: self.zone.name.clone(),
            tzif: self.zone.tzif.clone(),
        }
    }

    fn from_message(CalendarMessage { parts, cyclic, zone, tzif }: CalendarMessage) -> Option<Self> {
        let part = |name: &String| Part::ALL.into_iter().find(|part| part.name() == name);
        Some(Self { parts: parts.iter().map(part).collect::<Option<_>>()?, cyclic, zone: Zone::new(zone, tzif)? })
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::frame::Time;

    #[test]
    fn the_stored_rules_decide_and_not_the_zone_s_name() {
        let tokyo = Date { zone: "Asia/Tokyo".into(), ..Date::default() }.calendar().unwrap();
        let renamed = CalendarMessage { zone: "Europe/Paris".into(), ..tokyo.to_message() };
        let zone = Calendar::from_message(renamed).unwrap().zone;
        assert_eq!(zone.local(Time::instant(SignedDuration::ZERO)).unwrap().clock.hour(), 9);
    }
}
