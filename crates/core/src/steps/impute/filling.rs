//! The state: what stands in for a missing value.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::Result;
use crate::frame::{Category, Column, ColumnMut, MISSING, ValueType, map_each};
use crate::stats::{Moments, Rows};
use crate::steps::cross::UNSEEN_PART;
use crate::steps::state::{Flow, Kernel, State};
use crate::stored::Stored;

/// The fill, as a spec gives it or as it was learned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number, or text")]
pub enum Filling {
    /// For numbers.
    Number(f64),
    /// For categories or text.
    Category(Category),
}

impl Kernel for Filling {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        match (self, rows.columns) {
            (&Self::Number(fill), _) => map_each(outputs[0].numbers(), |x| if x.is_nan() { fill } else { x }),
            (Self::Category(fill), [column @ Column::Categories(codes, ..)]) => {
                let filled = outputs[0].texts();
                let key = |code| if code == MISSING { fill.as_ref() } else { column.key(code).unwrap_or(UNSEEN_PART) };
                codes.iter().for_each(|&code| filled.push(Some(key(code))));
            }
            (Self::Category(fill), columns) => {
                let filled = outputs[0].texts();
                columns[0].texts().iter().for_each(|text| filled.push(text.or(Some(fill.as_ref()))));
            }
        }
        Ok(())
    }
}

impl State for Filling {
    fn flow(&self) -> Flow {
        if matches!(self, Self::Number(_)) { Flow::InPlace } else { Flow::Joint }
    }

    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        match (self, columns) {
            (Self::Number(_), [ValueType::Number]) => Some(vec![ValueType::Number]),
            (Self::Category(_), [ValueType::Category | ValueType::Text]) => Some(vec![ValueType::Text]),
            _ => None,
        }
    }

    fn copies_categories(&self) -> bool {
        matches!(self, Self::Category(_))
    }

    fn moments(&self, mut moments: Moments, rows: u64) -> Option<Moments> {
        let &Self::Number(fill) = self else { return None };
        moments.absorb(Moments::repeated(fill, rows - moments.count));
        Some(moments)
    }

    fn describe(&self, _: &[String]) -> Value {
        json!({ "fill": self })
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FillingMessage {
    #[prost(double, required, tag = 1)]
    pub(crate) fill: f64,
    /// If it is set, it is the fill.
    #[prost(string, optional, tag = 2)]
    pub(crate) category: Option<String>,
}

impl Stored for Filling {
    type Message = FillingMessage;

    fn to_message(&self) -> FillingMessage {
        match self {
            &Self::Number(fill) => FillingMessage { fill, category: None },
            Self::Category(fill) => FillingMessage { fill: 0.0, category: Some(fill.as_ref().to_owned()) },
        }
    }

    fn from_message(FillingMessage { fill, category }: FillingMessage) -> Option<Self> {
        Some(category.map_or(Self::Number(fill), |key| Self::Category(Category::new(&key))))
    }
}
