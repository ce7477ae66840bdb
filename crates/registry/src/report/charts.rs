//! What the charts share: colours, axes, and an SVG to draw on.

use std::error::Error;

use fitstore_core::error::{Context, Reason, Result};
use maud::{Markup, PreEscaped, html};
use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::coord::ranged1d::{Ranged, ValueFormatter};
use plotters::prelude::*;

pub(super) const WIDTH: u32 = 520;
pub(super) const HEIGHT: u32 = 230;

/// Training is always grey. The others are Okabe and Ito's colours, which colour-blind readers can tell apart.
pub(super) const GREY: RGBColor = RGBColor(176, 184, 196);
pub(super) const INK: RGBColor = RGBColor(75, 85, 99);
pub(super) const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), Box<dyn Error>>;

/// The SVG that `draw` makes on an area of this `height`.
pub(super) fn svg(height: u32, draw: impl FnOnce(&Area<'_>) -> Drawn) -> Result<Markup> {
    let mut svg = String::new();
    let drawn = {
        let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        draw(&area).and_then(|()| Ok(area.present()?))
    };
    drawn.context(Reason::Internal, "cannot draw a chart").map(|()| PreEscaped(svg))
}

/// Starts a chart with room for its axes' labels.
pub(super) fn frame<'a, 'b>(area: &'a Area<'b>, left: u32, bottom: u32) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin_top(8).margin_right(16).y_label_area_size(left).x_label_area_size(bottom);
    builder
}

pub(super) fn font() -> TextStyle<'static> {
    ("sans-serif", 14).into_font().color(&INK)
}

/// Gives a chart's axes the report's quiet look.
pub(super) fn quiet<'m, 'a, 'b, 'c, X, Y>(
    mesh: &'m mut MeshStyle<'a, 'b, X, Y, SVGBackend<'c>>,
) -> &'m mut MeshStyle<'a, 'b, X, Y, SVGBackend<'c>>
where
    X: Ranged<ValueType = f64> + ValueFormatter<f64>,
    Y: Ranged<ValueType = f64> + ValueFormatter<f64>,
{
    mesh.max_light_lines(0)
        .bold_line_style(RGBColor(236, 239, 243))
        .axis_style(GREY)
        .label_style(font())
        .axis_desc_style(font())
        .x_labels(6)
        .y_labels(5)
}

/// Names what each colour stands for.
pub(super) fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, RGBColor)>) -> Markup {
    html! {
        ul.legend {
            @for (name, RGBColor(red, green, blue)) in entries {
                li { i style={ "background:rgb(" (red) "," (green) "," (blue) ")" } {} (name) }
            }
        }
    }
}

/// A range that holds `values` with a little to spare, and is never empty or infinite.
pub(super) fn span(values: impl IntoIterator<Item = f64>) -> std::ops::Range<f64> {
    let clamped = values.into_iter().filter(|value| !value.is_nan()).map(|value| value.clamp(-1e150, 1e150));
    let (low, high) = clamped
        .fold(None, |range, x| Some(range.map_or((x, x), |(low, high): (f64, f64)| (low.min(x), high.max(x)))))
        .unwrap_or_default();
    let margin = (0.05 * (high - low)).max(1e-6 * high.abs()).max(1e-100);
    low - margin..high + margin
}

/// A number to four significant digits.
pub(super) fn brief(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e7).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// The labels of an axis over `range`. Stepping along it can miss zero by a rounding error.
pub(super) fn ticks(range: &std::ops::Range<f64>) -> impl Fn(&f64) -> String + use<> {
    let negligible = 1e-9 * (range.end - range.start);
    move |value| brief(if value.abs() < negligible { 0.0 } else { *value })
}

pub(super) fn percent(share: f64) -> String {
    format!("{}%", brief((share * 1000.0).round() / 10.0))
}

/// A count with its thousands set apart.
pub(super) fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}
