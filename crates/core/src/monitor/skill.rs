//! Whether target encodings still predict. Labels can stop following the categories while every
//! column keeps its distribution, and no drift figure then moves.

use super::live::LiveEncoding;
use crate::frame::{Code, UNSEEN};
use crate::stats::Distribution;
use crate::transform::Plan;

/// How well one target encoding predicts the target, as R². There is none for rows that all have one label.
#[derive(Debug, Clone, PartialEq)]
pub struct EncodingSkill {
    /// The column that is encoded.
    pub column: String,
    /// The step's number, from 1.
    pub step: usize,
    /// For an encoding over windows, which one this is, such as `7d` or `all`.
    pub window: Option<String>,
    /// In training, with each row left out of its own encoding. A window has none.
    pub training_r2: Option<f64>,
    /// In the split's rows that have labels. A window's is that of the version that observed them.
    pub r2: Option<f64>,
}

impl EncodingSkill {
    fn fall(&self) -> f64 {
        self.training_r2.zip(self.r2).map_or(f64::NEG_INFINITY, |(before, after)| before - after)
    }
}

/// Each target encoding of `plan`, if `split` has labels. The greatest fall comes first.
pub fn skills(plan: &Plan, split: &Distribution) -> Vec<EncodingSkill> {
    let fit = plan.fit();
    let skill = |LiveEncoding { node, category, encoding, .. }: LiveEncoding<'_>| {
        let column = &split.categories[category];
        let sums = column.labels.as_ref()?;
        let dictionary = &fit.dictionaries[category];
        // A child may have pooled categories that training lacked, under codes of its own.
        let served = |code: Code| match code as usize >= column.training_codes() {
            true => dictionary.find(column.key(code, dictionary)).unwrap_or(UNSEEN),
            false => code,
        };
        Some(EncodingSkill {
            column: node.columns[0].clone(),
            step: node.step + 1,
            window: None,
            training_r2: encoding.leave_one_out_r2(fit.outcome()?.kind),
            r2: encoding.r2(sums, served),
        })
    };
    let mut skills: Vec<_> = plan.live_encodings().filter_map(skill).collect();
    if let Some(history) = fit.history() {
        let windows = plan.live_windows().flat_map(|(node, spans)| spans.iter().map(move |span| (node, span)));
        skills.extend(windows.zip(&split.windows).map(|((node, span), score)| EncodingSkill {
            column: node.columns[0].clone(),
            step: node.step + 1,
            window: Some(span.map_or("all".to_owned(), |span| history.timeline.duration(span))),
            training_r2: None,
            r2: score.r2(),
        }));
    }
    skills.sort_by(|a, b| b.fall().total_cmp(&a.fall()));
    skills
}
