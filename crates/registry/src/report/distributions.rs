//! Each column's training distribution, with the other splits over it.

use fitstore_core::error::Result;
use fitstore_core::frame::{Code, MISSING, ValueType};
use fitstore_core::memory::Lease;
use fitstore_core::monitor::{ColumnDrift, drift};
use fitstore_core::stats::Counts;
use fitstore_core::stats::{Distribution, Histogram, NumberProfile, TargetProfile};
use fitstore_core::transform::Plan;
use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::charts::{self, COLOURS, GREY, HEIGHT, brief, percent};
use super::notes::omitted;
use super::privacy::FEWEST_ROWS;
use crate::splits::{TRAFFIC, TRAIN};

const MOST_COLUMNS: usize = 60;
const MOST_CATEGORIES: usize = 8;

/// Where a column is in a [`Distribution`].
#[derive(Debug, Clone, Copy)]
enum Profile {
    Number(usize),
    Category(usize),
    Target,
}

/// One split's rows of a column.
struct Series<'a, T> {
    name: &'a str,
    colour: RGBColor,
    rows: u64,
    profile: T,
}

/// A split beside training.
pub(super) struct Split {
    pub name: String,
    pub distribution: Distribution,
    pub _lease: Lease,
}

pub(super) fn section(plan: &Plan, splits: &[Split]) -> Result<Markup> {
    let fit = plan.fit();
    let drifts: Vec<Vec<ColumnDrift>> = splits.iter().map(|split| drift(plan, &split.distribution)).collect();
    let served = plan.columns();
    let numbers = fit.number_inputs().map(|(at, name)| (name, ValueType::Number, Profile::Number(at)));
    let categories = fit.category_inputs().map(|(at, name, _)| (name, ValueType::Category, Profile::Category(at)));
    let inputs = numbers
        .chain(categories)
        .filter(|&(name, kind, _)| served.iter().any(|column| (column.0.as_str(), column.1) == (name, kind)));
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
        (Profile::Number(at), _) => histogram(&pick(all, |split| Some((split.rows, &split.numbers[at])))),
        (Profile::Category(at), _) => {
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

/// Training as bars, and each other split as a line over them.
fn histogram(all: &[Series<'_, &NumberProfile>]) -> Result<Markup> {
    let training = &all[0].profile.histogram;
    let above = training.counts().len() - 1;
    // The gaps between common values are drawn only if some split has rows there.
    let is_drawn =
        |&bin: &usize| bin == 0 || bin == above || all.iter().any(|one| one.profile.histogram.counts()[bin] > 0);
    let drawn: Vec<usize> = (0..=above).filter(is_drawn).collect();
    let shares = |series: &Series<'_, &NumberProfile>| -> Vec<f64> {
        drawn.iter().map(|&bin| series.profile.histogram.counts()[bin] as f64 / series.rows as f64).collect()
    };
    let bins = drawn.len();
    let inner = &drawn[1..bins - 1];
    let top = all.iter().flat_map(shares).fold(0.01, f64::max);
    let every = inner.len().div_ceil(6).max(1);
    let chart = charts::svg(HEIGHT, |area| {
        let mut chart = charts::frame(area, 44, 26).build_cartesian_2d(0.0..bins as f64, 0.0..1.08 * top)?;
        charts::quiet(&mut chart.configure_mesh())
            .disable_x_mesh()
            .x_labels(0)
            .y_label_formatter(&|share| percent(*share))
            .draw()?;
        let bar = |(bin, share): (usize, f64)| {
            Rectangle::new([(bin as f64 + 0.06, 0.0), (bin as f64 + 0.94, share)], GREY.filled())
        };
        chart.draw_series(shares(&all[0]).into_iter().enumerate().map(bar))?;
        for series in &all[1..] {
            let steps = shares(series)
                .into_iter()
                .enumerate()
                .flat_map(|(bin, share)| [(bin as f64, share), (bin as f64 + 1.0, share)]);
            chart.draw_series(LineSeries::new(steps, series.colour.stroke_width(2)))?;
        }
        let labelled =
            inner.iter().enumerate().skip(every / 2).step_by(every).filter(|(at, _)| at + every / 2 < inner.len());
        let labels = labelled
            .map(|(at, &bin)| (at + 1, bin_label(training, bin)))
            .chain([(0, "<".into()), (bins - 1, ">".into())]);
        for (bin, label) in labels {
            let (x, y) = chart.backend_coord(&(bin as f64 + 0.5, 0.0));
            area.draw_text(&label, &charts::font().pos(Pos::new(HPos::Center, VPos::Top)), (x, y + 8))?;
        }
        Ok(())
    })?;
    Ok(html! {
        (chart)
        p.detail {
            @for Series { name, rows, profile: NumberProfile { moments, .. }, .. } in all {
                span {
                    (name) ": " @if moments.count > 0 { "mean " (brief(moments.mean)) }
                    @if moments.count < *rows { " (" (percent(1.0 - moments.count as f64 / *rows as f64)) " missing)" }
                }
            }
        }
    })
}

/// A bin's only value, or else its upper limit.
fn bin_label(histogram: &Histogram, bin: usize) -> String {
    match (histogram.value_of(bin), histogram.value_of(bin + 1)) {
        (Some(only), _) => brief(only),
        (None, Some(next)) => format!("<{}", brief(next)),
        (None, None) => format!("≤{}", brief(histogram.edges()[bin - 1])),
    }
}

/// The largest categories, with a bar for each split, and then all the rest together.
fn bars<'a>(all: &[Series<'_, &Counts>], name: impl Fn(Code) -> Option<&'a str>) -> Result<Markup> {
    let training = all[0].profile;
    let share = |series: &Series<'_, &Counts>, code| series.profile.of(code) as f64 / series.rows as f64;
    let largest = |code| all.iter().map(|series| share(series, code)).fold(0.0, f64::max);
    let is_common =
        |code: Code| all.iter().any(|series| series.name != TRAFFIC && series.profile.of(code) >= FEWEST_ROWS);
    let mut named: Vec<(Code, &str)> = (0..training.by_code.len() as Code)
        .filter(|&code| is_common(code))
        .filter_map(|code| Some((code, name(code)?)))
        .collect();
    named.sort_by(|a, b| largest(b.0).total_cmp(&largest(a.0)));
    named.truncate(MOST_CATEGORIES);

    let by_split = |count: &dyn Fn(&Counts) -> u64| {
        all.iter().map(|series| count(series.profile) as f64 / series.rows as f64).collect::<Vec<f64>>()
    };
    let is_unnamed = |code: Code| named.iter().all(|one| one.0 != code);
    let rest = |counts: &Counts, is_seen: bool| -> u64 {
        counts
            .present()
            .filter(|&(code, _)| (training.of(code) > 0) == is_seen && is_unnamed(code))
            .map(|(_, count)| count)
            .sum()
    };
    let mut rows: Vec<(String, Vec<f64>)> =
        named.iter().map(|&(code, name)| (shorten(name), by_split(&|counts| counts.of(code)))).collect();
    rows.push(("(the others)".into(), by_split(&|counts| rest(counts, true))));
    rows.push(("(not in training)".into(), by_split(&|counts| rest(counts, false) + counts.beyond)));
    rows.retain(|(_, shares)| shares.iter().any(|&share| share > 0.0));

    let top = rows.iter().flat_map(|(_, shares)| shares).fold(0.01, |top, share| share.max(top));
    let slots = rows.len().max(4) as f64;
    let thickness = 0.8 / all.len() as f64;
    charts::svg(HEIGHT + 22, |area| {
        let mut chart = charts::frame(area, 150, 26).build_cartesian_2d(0.0..1.04 * top, 0.0..slots)?;
        charts::quiet(&mut chart.configure_mesh())
            .disable_y_mesh()
            .y_labels(0)
            .x_label_formatter(&|share| percent(*share))
            .draw()?;
        for (row, (label, shares)) in rows.iter().enumerate() {
            let start = slots - row as f64 - 0.1;
            chart.draw_series(shares.iter().zip(all).zip(0..).map(|((&share, series), place)| {
                let y = start - f64::from(place) * thickness;
                Rectangle::new([(0.0, y), (share, y - thickness)], series.colour.filled())
            }))?;
            let (x, y) = chart.backend_coord(&(0.0, start - 0.4));
            area.draw_text(label, &charts::font().pos(Pos::new(HPos::Right, VPos::Center)), (x - 8, y))?;
        }
        Ok(())
    })
}

/// The end of a label that is too long for its axis is cut. Letters beyond Latin count double.
fn shorten(label: &str) -> String {
    let mut width = 0;
    let fits = |letter: &char| {
        width += if *letter > '\u{10FF}' { 2 } else { 1 };
        width <= 21
    };
    let kept: String = label.chars().take_while(fits).collect();
    if kept.len() < label.len() { kept + "…" } else { kept }
}
