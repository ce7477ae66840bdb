//! Each Lasso step's path and cross-validation curve.

use fitstore_core::error::Result;
use fitstore_core::steps::lasso::{PathPoint, Selection};
use fitstore_core::transform::Fit;
use maud::{Markup, html};
use plotters::prelude::*;

use super::charts::{self, COLOURS, GREY, HEIGHT, INK, brief};
use super::privacy::Mask;

/// Beyond the coloured features, this many more are drawn in grey.
const MOST_GREY: usize = 60;

pub(super) fn section(fit: &Fit, mask: &Mask<'_>) -> Result<Markup> {
    let selections =
        fit.learned().into_iter().filter_map(|learned| Some((learned, learned.state.downcast::<Selection>()?)));
    Ok(html! {
        @for (learned, selection) in selections {
            @let ranked = rank(selection);
            @let kept = selection.chosen.kept().len();
            @let names: Vec<String> = ranked.iter().take(kept.min(COLOURS.len())).map(|&at| mask.feature(&learned.columns[at])).collect();
            section {
                h2 { "Lasso, step " (learned.step) }
                p.note {
                    "It kept " (kept) " of " (learned.columns.len()) " features at alpha = " (brief(selection.chosen.alpha))
                    ", the upright line. Coefficients are as penalised; with several classes, each feature's largest is drawn."
                }
                (charts::legend(names.iter().map(String::as_str).zip(COLOURS)))
                div.grid {
                    figure { figcaption { b { "Coefficients" } } (path(selection, &ranked, names.len())?) }
                    @if selection.chosen.error.is_some() {
                        figure { figcaption { b { "Mean squared error in cross-validation" } } (errors(selection)?) }
                    }
                }
            }
        }
    })
}

/// A feature's largest coefficient, in the units that the penalty saw.
fn weight(selection: &Selection, point: &PathPoint, feature: usize) -> f64 {
    point.coefficients_of(feature).max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or_default()
        * selection.scales[feature]
}

/// The features that the path ever uses, strongest at the chosen alpha first.
fn rank(selection: &Selection) -> Vec<usize> {
    let used: std::collections::BTreeSet<usize> = selection.path.iter().flat_map(PathPoint::kept).collect();
    let mut ranked: Vec<usize> = used.into_iter().collect();
    let strength = |feature| weight(selection, &selection.chosen, feature).abs();
    ranked.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
    ranked
}

fn path(selection: &Selection, ranked: &[usize], coloured: usize) -> Result<Markup> {
    let line = |(place, &feature): (usize, &usize)| {
        let style = if place < coloured { COLOURS[place].stroke_width(2) } else { GREY.stroke_width(1) };
        (selection.path.iter().map(|point| (point.alpha, weight(selection, point, feature))).collect(), style)
    };
    against_alpha(selection, ranked.iter().enumerate().take(coloured + MOST_GREY).rev().map(line).collect())
}

fn errors(selection: &Selection) -> Result<Markup> {
    let curve = selection.path.iter().filter_map(|point| Some((point.alpha, point.error?)));
    against_alpha(selection, vec![(curve.collect(), COLOURS[0].stroke_width(2))])
}

fn against_alpha(selection: &Selection, lines: Vec<(Vec<(f64, f64)>, ShapeStyle)>) -> Result<Markup> {
    let alphas = selection.path.iter().map(|point| point.alpha);
    let least = alphas.clone().fold(f64::MAX, f64::min);
    let most = alphas.fold(0.0, f64::max);
    let values = charts::span(lines.iter().flat_map(|(points, _)| points).map(|point| point.1));
    charts::svg(HEIGHT + 40, |area| {
        let mut chart =
            charts::frame(area, 60, 42).build_cartesian_2d((least / 1.2..most * 1.2).log_scale(), values.clone())?;
        let label = |value: &f64| brief(*value);
        charts::quiet(&mut chart.configure_mesh())
            .x_desc("alpha")
            .x_label_formatter(&label)
            .y_label_formatter(&charts::ticks(&values))
            .draw()?;
        chart.draw_series(LineSeries::new(
            [values.start, values.end].map(|value| (selection.chosen.alpha, value)),
            INK,
        ))?;
        for (points, style) in lines {
            chart.draw_series(LineSeries::new(points, style))?;
        }
        Ok(())
    })
}
