//! Draws one column's distribution in each split.

use fitstore_core::error::Result;
use fitstore_core::frame::Code;
use fitstore_core::stats::{Counts, Histogram, NumberProfile, TextTraits, TimeTraits};
use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::charts::{self, GREY, HEIGHT, brief, percent};
use super::privacy::FEWEST_ROWS;
use crate::splits::TRAFFIC;

const MOST_CATEGORIES: usize = 8;

/// One split's rows of a column.
pub(super) struct Series<'a, T> {
    pub name: &'a str,
    pub colour: RGBColor,
    pub rows: u64,
    pub profile: T,
}

/// A column of numbers on its training bins.
pub(super) fn histogram(all: &[Series<'_, &NumberProfile>]) -> Result<Markup> {
    let training = &all[0].profile.histogram;
    let above = training.counts().len() - 1;
    let label = |bin| match bin {
        0 => "<".to_owned(),
        _ if bin == above => ">".to_owned(),
        _ => bin_label(training, bin),
    };
    let chart = outlines(all, |profile| profile.histogram.counts().to_vec(), |bin| bin == 0 || bin == above, label)?;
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

/// A column of text, by its length.
pub(super) fn lengths(all: &[Series<'_, &TextTraits>]) -> Result<Markup> {
    let label = |tier| format!("≤{}", TextTraits::longest(tier));
    let chart = outlines(all, |traits| traits.lengths.by_code.clone(), |_| false, label)?;
    Ok(html! { (chart) p.detail { "Length in bytes. The PSI also covers words and characters." } })
}

/// A column of times, by hour of the day.
pub(super) fn hours(all: &[Series<'_, &TimeTraits>]) -> Result<Markup> {
    let chart = outlines(all, |traits| traits.by_hour_of_day().into(), |_| true, |hour| format!("{hour:02}:00"))?;
    Ok(html! { (chart) p.detail { "Hour of the day. The PSI also covers missing times and implausible years." } })
}

/// Training as bars, and each other split as a line over them. A bin in which no split has rows
/// is left out, unless it `is_kept`.
fn outlines<T>(
    all: &[Series<'_, T>],
    counts: impl Fn(&T) -> Vec<u64>,
    is_kept: impl Fn(usize) -> bool,
    label: impl Fn(usize) -> String,
) -> Result<Markup> {
    let counts: Vec<Vec<u64>> = all.iter().map(|series| counts(&series.profile)).collect();
    let count = |series: usize, bin: usize| counts[series].get(bin).copied().unwrap_or(0);
    let is_drawn = |&bin: &usize| is_kept(bin) || (0..all.len()).any(|series| count(series, bin) > 0);
    let drawn: Vec<usize> = (0..counts[0].len()).filter(is_drawn).collect();
    let shares = |series: usize| drawn.iter().map(move |&bin| count(series, bin) as f64 / all[series].rows as f64);
    let top = (0..all.len()).flat_map(shares).fold(0.01, f64::max);
    let last = drawn.len().saturating_sub(1);
    let every = last.div_ceil(7).max(1);
    charts::svg(HEIGHT, |area| {
        let mut chart = charts::frame(area, 44, 26).build_cartesian_2d(0.0..(last + 1) as f64, 0.0..1.08 * top)?;
        charts::quiet(&mut chart.configure_mesh())
            .disable_x_mesh()
            .x_labels(0)
            .y_label_formatter(&|share| percent(*share))
            .draw()?;
        let bar = |(at, share): (usize, f64)| {
            Rectangle::new([(at as f64 + 0.06, 0.0), (at as f64 + 0.94, share)], GREY.filled())
        };
        chart.draw_series(shares(0).enumerate().map(bar))?;
        for (index, series) in all.iter().enumerate().skip(1) {
            let steps =
                shares(index).enumerate().flat_map(|(at, share)| [(at as f64, share), (at as f64 + 1.0, share)]);
            chart.draw_series(LineSeries::new(steps, series.colour.stroke_width(2)))?;
        }
        let is_labelled =
            |&(at, _): &(usize, &usize)| at == last || (at % every == 0 && at + every.div_ceil(2) <= last);
        for (at, &bin) in drawn.iter().enumerate().filter(is_labelled) {
            let (x, y) = chart.backend_coord(&(at as f64 + 0.5, 0.0));
            area.draw_text(&label(bin), &charts::font().pos(Pos::new(HPos::Center, VPos::Top)), (x, y + 8))?;
        }
        Ok(())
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
pub(super) fn bars<'a>(all: &[Series<'_, &Counts>], name: impl Fn(Code) -> Option<&'a str>) -> Result<Markup> {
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
