//! `group_mean`: the weighted mean of a number by key, out of fold. Serving reads only the key.

use fitstore_core::error::Result;
use fitstore_core::frame::ValueType::{self, Category, Number};
use fitstore_core::frame::{Code, ColumnMut};
use fitstore_core::stats::{Rows, Summary};
use fitstore_core::steps::{Kernel, Needs, NodeContext, Port, Scope, Signature, State, Step, Wiring, register};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stored::stored_as_json;

#[derive(Debug, Serialize, Deserialize)]
struct GroupMean {
    of: String,
    weight: String,
}

/// Σw and Σw·x, by code and fold.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct WeightedSums(Vec<Vec<[f64; 2]>>);

impl WeightedSums {
    fn add(&mut self, code: Code, fold: usize, [weight, sum]: [f64; 2]) {
        let cell = &mut self.0[code as usize][fold];
        *cell = [cell[0] + weight, cell[1] + sum];
    }
}

impl Summary for WeightedSums {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        for (row, &code) in rows.columns[0].codes().iter().enumerate() {
            let weight = rows.columns[2].numbers()[row];
            self.add(code, rows.folds[row].into(), [weight, weight * rows.columns[1].numbers()[row]]);
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        let same: Vec<Code> = (0..later.0.len() as Code).collect();
        self.merge_recoded(later, &[&same]);
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        for (&code, folds) in codes[0].iter().zip(later.0) {
            folds.into_iter().enumerate().for_each(|(fold, cell)| self.add(code, fold, cell));
        }
    }
}

stored_as_json!(WeightedSums);
register!(GroupMean);

impl Step for GroupMean {
    const NAME: &'static str = "group_mean";

    type Summary = WeightedSums;
    type State = WeightedSums;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let signature = |key: Port| Signature {
            writes: vec![Port::new(format!("{}_{}", key.name, self.of), Number)],
            reads: vec![key],
            learns_from: vec![Port::new(&self.of, Number), Port::new(&self.weight, Number)],
            ..Signature::default()
        };
        let needs = Needs { folds: true, out_of_fold: true, ..Needs::default() };
        Ok(Wiring { needs, ..Wiring::of(scope.ports(Category).into_iter().map(signature)) })
    }

    fn start(&self, context: &NodeContext<'_>) -> WeightedSums {
        WeightedSums(vec![vec![[0.0; 2]; context.folds]; context.dictionary(0).size()])
    }

    fn finish(&self, sums: &WeightedSums, _: &NodeContext<'_>) -> Result<WeightedSums> {
        Ok(sums.clone())
    }

    fn training_kernel(&self, sums: &WeightedSums, _: &WeightedSums, _: &NodeContext<'_>) -> Option<Box<dyn Kernel>> {
        Some(Box::new(sums.clone()))
    }
}

impl Kernel for WeightedSums {
    /// Only a training kernel is shown folds.
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        for (row, (value, &code)) in outputs[0].numbers().iter_mut().zip(rows.columns[0].codes()).enumerate() {
            let folds = self.0.get(code as usize).into_iter().flatten().zip(0..);
            let others = folds.filter(|(_, fold)| rows.folds.get(row) != Some(fold));
            let [weight, sum] = others.fold([0.0; 2], |total, (cell, _)| [total[0] + cell[0], total[1] + cell[1]]);
            *value = sum / weight;
        }
        Ok(())
    }
}

impl State for WeightedSums {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == [Category]).then(|| vec![Number])
    }

    fn describe(&self, _: &[String]) -> Value {
        json!({ "categories": self.0.len() })
    }
}
