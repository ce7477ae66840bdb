//! Writes a proposal as commented TOML.

use super::advice::{Proposal, Treatment};

pub(super) fn write(proposal: &Proposal<'_>) -> String {
    let mut lines = vec![format!(
        "# A starter spec, proposed from {} rows. Check each guess before you rely on it.",
        proposal.rows
    )];
    let left_out = proposal
        .columns
        .iter()
        .filter_map(|column| Some(format!("#   {}: {}", quote(column.name), column.objection.as_ref()?)));
    let left_out: Vec<String> = left_out.collect();
    if !left_out.is_empty() {
        lines.extend(["#".to_owned(), "# Left out:".to_owned()].into_iter().chain(left_out));
    }
    lines.push(format!("\n[target]\ncolumn = {}", quote(proposal.target)));
    lines.push(format!("type = {}  # {}", serde_json::json!(proposal.kind), proposal.reason));
    lines.extend(proposal.positive.map(|class| format!("positive = {}", quote(class))));

    let steps = [
        (
            Treatment::Scale,
            "Fill missing numbers, which live rows may have even if these have none.",
            "kind = \"impute\"\nstrategy = \"median\"",
        ),
        (
            Treatment::Scale,
            "Scale them. For long tails, `robust`, `clip` or `log1p` may serve better.",
            "kind = \"standard\"",
        ),
        (Treatment::OneHot, "Few categories: a 0/1 feature for each.", "kind = \"onehot\""),
        (Treatment::Encode, "Many categories: each one's mean target, learned out of fold.", "kind = \"target\""),
    ];
    for (treatment, comment, options) in steps {
        let chosen =
            proposal.columns.iter().filter(|column| column.treatment == treatment && column.objection.is_none());
        let columns: Vec<String> =
            chosen.map(|column| format!("  {},  # {}", quote(column.name), column.note)).collect();
        if !columns.is_empty() {
            lines.push(format!("\n# {comment}\n[[steps]]\n{options}\ncolumns = [\n{}\n]", columns.join("\n")));
        }
    }
    lines.push("\n# To keep only the features that help a linear model:\n# [[steps]]\n# kind = \"lasso\"\n".to_owned());
    lines.join("\n")
}

/// A TOML string on one line. JSON's escapes are all TOML's too, and TOML needs one more.
fn quote(text: &str) -> String {
    serde_json::json!(text).to_string().replace('\u{7F}', "\\u007F")
}
