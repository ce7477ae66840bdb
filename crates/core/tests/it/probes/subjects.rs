//! The probes as subjects of the conformance suite.

use serde_json::{Value, json};

/// A mixer that reads two `columns` of each type: numbers, categories, text, and times.
pub fn mixer(name: &str, columns: [&str; 8]) -> Value {
    json!({"kind": "mixer", "name": name, "reads": columns})
}

pub fn subjects() -> Vec<Value> {
    let first = mixer("m", ["a", "b", "c", "d", "c", "d", "when", "when"]);
    let second = mixer("n", ["m_n1", "m_n0", "m_c0", "m_t1", "m_t0", "m_c1", "m_w1", "m_w0"]);
    vec![
        json!([first]),
        json!([first, second, {"kind": "standard", "columns": ["m_n0"]}, {"kind": "frequency", "columns": ["n_c0", "n_t1"]}]),
        json!([first, {"kind": "echo", "of": "m_w0", "name": "later"}, {"kind": "history", "columns": ["c"], "time": "later"}]),
        json!([{"kind": "group_mean", "columns": ["c", "d"], "of": "signal", "weight": "b"}]),
    ]
}
