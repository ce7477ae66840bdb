//! The notes that several sections share.

use maud::{Markup, html};

/// Says that only the first `shown` of `total` things are drawn, if that is so.
pub(super) fn omitted(shown: usize, total: usize, things: &str) -> Markup {
    html! { @if total > shown { p.note { "The first " (shown) " of " (total) " " (things) " are drawn." } } }
}
