//! Each target encoding against its category's rows, before and after smoothing.

use fitstore_core::error::Result;
use fitstore_core::frame::{Code, UNSEEN};
use fitstore_core::steps::Encoder;
use fitstore_core::steps::target_encoding::TargetEncoding;
use fitstore_core::transform::Fit;
use maud::{Markup, html};
use plotters::prelude::*;

use super::charts::{self, COLOURS, GREY, HEIGHT, INK, brief, grouped};
use super::notes::omitted;
use super::privacy::Mask;

const MOST_CHARTS: usize = 24;
/// The largest categories are all drawn, and about as many again stand for the rest.
const MOST_POINTS: usize = 250;

pub(super) fn section(fit: &Fit, mask: &Mask<'_>) -> Result<Markup> {
    let mut outputs = Vec::new();
    for (learned, encoding) in
        fit.learned().into_iter().filter_map(|learned| Some((learned, TargetEncoding::of(learned.state)?)))
    {
        let column = &learned.columns[0];
        let names = encoding
            .expansion()
            .map_or(vec![column.clone()], |classes| classes.iter().map(|class| format!("{column}={class}")).collect());
        outputs.extend(names.into_iter().enumerate().map(|(output, name)| (mask.feature(&name), encoding, output)));
    }
    Ok(html! {
        @if !outputs.is_empty() {
            section {
                h2 { "Target encodings" }
                p.note { "Each pair of points is a category. Smoothing pulls those with few rows towards the prior." }
                (charts::legend([("mean target", GREY), ("encoding", COLOURS[0]), ("prior", INK)]))
                div.grid {
                    @for (name, encoding, output) in outputs.iter().take(MOST_CHARTS) {
                        @let summary = encoding.describe();
                        figure {
                            figcaption {
                                b { (name) }
                                span.tag { (grouped(summary["categories"].as_u64().unwrap_or_default())) " categories" }
                                span.tag { "m = " (summary["m"].as_f64().map_or("by category".to_owned(), brief)) }
                            }
                            (chart(encoding, *output)?)
                        }
                    }
                }
                (omitted(MOST_CHARTS, outputs.len(), "encodings"))
            }
        }
    })
}

fn chart(encoding: &TargetEncoding, output: usize) -> Result<Markup> {
    let cells = encoding.sums().cells().zip(0 as Code..).filter(|(cell, _)| cell.count() > 0.0);
    let mut points: Vec<[f64; 3]> =
        cells.map(|(cell, code)| [cell.count(), cell.mean(output), encoding.value(code, output)]).collect();
    points.sort_by(|a, b| b[0].total_cmp(&a[0]));
    let rest = points.split_off(points.len().min(MOST_POINTS));
    points.extend(rest.iter().step_by(rest.len().div_ceil(MOST_POINTS).max(1)));

    let prior = encoding.value(UNSEEN, output);
    let fewest = points.last().map_or(1.0, |point| point[0]);
    let most = points.first().map_or(1.0, |point| point[0]);
    let rows = 0.8 * fewest..1.3 * most.max(10.0 * fewest);
    let values = charts::span(points.iter().flat_map(|point| [point[1], point[2]]).chain([prior]));
    charts::svg(HEIGHT + 16, |area| {
        let mut chart = charts::frame(area, 56, 42).build_cartesian_2d(rows.clone().log_scale(), values.clone())?;
        let label = |value: &f64| brief(*value);
        charts::quiet(&mut chart.configure_mesh())
            .x_desc("rows")
            .x_label_formatter(&label)
            .y_label_formatter(&charts::ticks(&values))
            .draw()?;
        chart.draw_series(LineSeries::new([(rows.start, prior), (rows.end, prior)], INK))?;
        chart
            .draw_series(points.iter().map(|&[rows, mean, _]| Circle::new((rows, mean), 4, GREY.mix(0.7).filled())))?;
        chart.draw_series(
            points.iter().map(|&[rows, _, value]| Circle::new((rows, value), 2, COLOURS[0].mix(0.8).filled())),
        )?;
        Ok(())
    })
}
