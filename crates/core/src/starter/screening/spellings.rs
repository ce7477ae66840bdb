//! Chooses the spec's `missing` list, which applies to every column and so must harm none.

use crate::frame::read_time;
use crate::starter::columns::{Field, Labels, Role, Stray};
use crate::starter::quoting::quote;

/// One entry of the list.
#[derive(Debug)]
pub struct Spelling {
    pub text: String,
    /// Where it was met.
    pub note: String,
}

/// The spellings that the used `fields` need. A field that needs one which is a real value elsewhere
/// is left out.
pub fn settle_spellings(fields: &mut [Field], labels: &Labels) -> Vec<Spelling> {
    let mut spellings: Vec<Spelling> = Vec::new();
    for at in 0..fields.len() {
        if !fields[at].is_used() {
            continue;
        }
        let strays = std::mem::take(&mut fields[at].strays);
        let (harmful, harmless): (Vec<Stray>, _) =
            strays.into_iter().partition(|stray| is_a_value(&stray.text, at, fields, labels));
        let field = &mut fields[at];
        if let Some(Stray { text, row, .. }) = harmful.iter().find(|stray| stray.count > 0) {
            let kind = if field.times.is_empty() { "number" } else { "time" };
            field.refuse(format!(
                "{} in row {} is not a {kind}, and is a value elsewhere. Blank it",
                quote(text),
                row + 1
            ));
            continue;
        }
        for Stray { text, row, count, is_marker } in &harmless {
            let place = format!("in {}", quote(&field.name));
            let note = match (count, is_marker) {
                (0, _) => format!("{place}, far below every other number"),
                (_, true) => place,
                (_, false) => format!("{place}, row {}: check whether it should be corrected", row + 1),
            };
            if let Ok(marker) = text.parse::<f64>() {
                field.numbers.iter_mut().filter(|x| **x == marker).for_each(|x| *x = f64::NAN);
            }
            if spellings.iter().all(|known| known.text != *text) {
                spellings.push(Spelling { text: text.clone(), note });
            }
        }
        field.strays = harmless;
    }
    spellings
}

/// Whether `text`, a stray of the field at `place`, is a label or may be a number or a time of another field.
fn is_a_value(text: &str, place: usize, fields: &[Field], labels: &Labels) -> bool {
    let number = text.parse::<f64>().ok();
    let holds = |range: Option<[f64; 2]>| range.zip(number).is_some_and(|([min, max], x)| (min..=max).contains(&x));
    let has = |field: &Field| match field.role {
        Role::Time(format) => read_time(text, format).is_some(),
        Role::Amount(_) => field.dictionary.find(text).is_some(),
        _ => holds(field.range),
    };
    let others = fields.iter().enumerate().filter(|&(at, field)| at != place && field.is_used());
    let mut others = others.map(|(_, field)| field).filter(|field| field.strays.iter().all(|stray| stray.text != text));
    let has_digits = text.contains(|letter: char| letter.is_ascii_digit());
    labels.classes.iter().any(|class| class == text) || holds(labels.range) || (has_digits && others.any(has))
}
