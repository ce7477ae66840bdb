//! How well each target encoding predicts, in training and in each split that has labels.

use fitstore_core::monitor::EncodingSkill;
use maud::{Markup, html};

use super::charts::grouped;
use super::distributions::Split;
use super::notes::omitted;
use super::privacy::Mask;
use crate::splits::TRAIN;

const MOST_ENCODINGS: usize = 60;

pub(super) fn section(splits: &[Split], mask: &Mask<'_>) -> Markup {
    let labelled: Vec<&Split> = splits.iter().filter(|split| !split.skills.is_empty()).collect();
    let Some(latest) = labelled.last() else { return html! {} };
    let figure = |r2: Option<f64>| r2.map_or("-".to_owned(), |r2| format!("{r2:.3}"));
    html! {
        section {
            h2 { "How well the encodings predict" }
            p.note {
                "The R² of each target encoding, taken alone as a prediction: 1 is perfect, and 0 is no better than "
                "the rows' own mean. Each training row is left out of its own encoding, so a split like training "
                "has about the same figure. The greatest fall in " (latest.name) " comes first."
            }
            table {
                tr {
                    th { "Column" } th { "Step" } th { (TRAIN) }
                    @for split in &labelled { th { (split.name) " (" (grouped(split.distribution.labelled_rows())) " labels)" } }
                }
                @for skill in latest.skills.iter().take(MOST_ENCODINGS) {
                    tr {
                        td { (mask.feature(&skill.column)) @if let Some(window) = &skill.window { " over " (window) } }
                        td { (skill.step) } td { (figure(skill.training_r2)) }
                        @for split in &labelled { td { (figure(r2_in(split, skill))) } }
                    }
                }
            }
            (omitted(MOST_ENCODINGS, latest.skills.len(), "encodings"))
        }
    }
}

fn r2_in(split: &Split, of: &EncodingSkill) -> Option<f64> {
    split
        .skills
        .iter()
        .find(|skill| skill.step == of.step && skill.column == of.column && skill.window == of.window)?
        .r2
}
