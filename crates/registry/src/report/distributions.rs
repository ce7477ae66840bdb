//! Each column's training distribution, with the other splits over it.

use std::collections::HashSet;

use fitstore_core::error::Result;
use fitstore_core::frame::{Code, MISSING, ValueType};
use fitstore_core::memory::Lease;
use fitstore_core::monitor::{ColumnDrift, EncodingSkill, drift};
use fitstore_core::stats::{Distribution, TargetProfile};
use fitstore_core::transform::Plan;
use maud::{Markup, html};

use super::charts::{self, COLOURS, GREY};
use super::notes::omitted;
use super::profiles::{Series, bars, histogram, hours, lengths};
use crate::splits::TRAIN;

const MOST_COLUMNS: usize = 60;

/// Where a column is in a [`Distribution`].
#[derive(Debug, Clone, Copy)]
enum Profile {
    Input(ValueType, usize),
    Target,
}

/// A split beside training.
pub(super) struct Split {
    pub name: String,
    pub distribution: Distribution,
    pub skills: Vec<EncodingSkill>,
    pub _lease: Lease,
}

pub(super) fn section(plan: &Plan, splits: &[Split]) -> Result<Markup> {
    let fit = plan.fit();
    let drifts: Vec<Vec<ColumnDrift>> = splits.iter().map(|split| drift(plan, &split.distribution)).collect();
    let served = plan.columns();
    let of_kind = |kind| fit.inputs(kind).map(move |(at, name)| (name, kind, Profile::Input(kind, at)));
    // Text and times have a chart only if their column has no other, as they have a line in `drift`.
    let order = [ValueType::Number, ValueType::Category, ValueType::Time, ValueType::Text];
    let mut charted = HashSet::new();
    let inputs = (order.into_iter().flat_map(of_kind))
        .filter(|&(name, kind, _)| served.iter().any(|column| (column.0.as_str(), column.1) == (name, kind)))
        .filter(|&(name, kind, _)| charted.insert(name) || kind == ValueType::Category);
    let target = fit.spec().target();
    let mut columns: Vec<_> = (target.iter().map(|(name, kind)| (name.as_str(), *kind, Profile::Target)).chain(inputs))
        .map(|(name, kind, place)| {
            let psi = |columns: &Vec<ColumnDrift>| {
                columns.iter().find(|one| one.column == name && one.kind == kind).map(|one| one.divergence.psi)
            };
            (name, place, drifts.iter().map(psi).collect::<Vec<_>>())
        })
        .collect();
    let worst = |psis: &[Option<f64>]| psis.iter().flatten().fold(0.0, |worst, psi| psi.max(worst));
    columns.sort_by(|a, b| worst(&b.2).total_cmp(&worst(&a.2)));

    let all: Vec<Series<'_, &Distribution>> = [(TRAIN, GREY, fit.training())]
        .into_iter()
        .chain(splits.iter().zip(COLOURS).map(|(split, colour)| (split.name.as_str(), colour, &split.distribution)))
        .map(|(name, colour, profile)| Series { name, colour, rows: profile.rows, profile })
        .collect();
    Ok(html! {
        section {
            h2 { "Distributions" }
            p.note {
                "The share of each split's rows, with the most drifted column first. Numbers are cut at training's common values and quantiles, \
                 so a split like training follows the grey bars. PSI over 0.1 is a small shift, and over 0.25 a large one."
            }
            (charts::legend(all.iter().map(|series| (series.name, series.colour))))
            div.grid {
                @for (name, place, psis) in columns.iter().take(MOST_COLUMNS) {
                    figure {
                        figcaption {
                            b { (name) } @if matches!(place, Profile::Target) { span.tag { "target" } }
                            @for (split, psi) in splits.iter().zip(psis) {
                                @if let Some(psi) = psi { span.psi.large[*psi > 0.25].small[*psi > 0.1] { (split.name) " PSI " (format!("{psi:.2}")) } }
                            }
                        }
                        (chart(plan, *place, &all)?)
                    }
                }
            }
            (omitted(MOST_COLUMNS, columns.len(), "columns"))
        }
    })
}

fn chart(plan: &Plan, place: Profile, all: &[Series<'_, &Distribution>]) -> Result<Markup> {
    fn pick<'a, T>(
        all: &[Series<'a, &'a Distribution>],
        part: impl Fn(&'a Distribution) -> Option<(u64, T)>,
    ) -> Vec<Series<'a, T>> {
        let pick = |series: &Series<'a, &'a Distribution>| {
            part(series.profile).map(|(rows, profile)| Series {
                name: series.name,
                colour: series.colour,
                rows,
                profile,
            })
        };
        all.iter().filter_map(pick).collect()
    }
    let fit = plan.fit();
    match (place, fit.outcome()) {
        (Profile::Input(ValueType::Text, at), _) => lengths(&pick(all, |split| Some((split.rows, &split.texts[at])))),
        (Profile::Input(ValueType::Time, at), _) => hours(&pick(all, |split| Some((split.rows, &split.times[at])))),
        (Profile::Input(ValueType::Number, at), _) => {
            histogram(&pick(all, |split| Some((split.rows, &split.numbers[at]))))
        }
        (Profile::Input(ValueType::Category, at), _) => {
            let keys = fit.category_inputs().find(|input| input.0 == at).map(|(.., dictionary)| dictionary);
            let trained = fit.training().categories[at].counts.by_code.len() as Code;
            let name = |code| {
                keys.filter(|_| code < trained)
                    .and_then(|keys| keys.key(code))
                    .map(|key| if code == MISSING { "(missing)" } else { key })
            };
            bars(&pick(all, |split| Some((split.rows, &split.categories[at].counts))), name)
        }
        (Profile::Target, Some(outcome)) if !outcome.classes.is_empty() => {
            let classes = pick(all, |split| {
                if let Some(TargetProfile::Classes(counts)) = &split.target {
                    Some((counts.total(), counts))
                } else {
                    None
                }
            });
            bars(&classes, |label| Some(outcome.label_name(label as usize)))
        }
        (Profile::Target, _) => histogram(&pick(all, |split| {
            if let Some(TargetProfile::Numbers(numbers)) = &split.target {
                Some((numbers.moments.count, numbers))
            } else {
                None
            }
        })),
    }
}
