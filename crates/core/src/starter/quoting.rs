//! Keeps a file's names and cells as text in the spec that is written about them.

/// A TOML string on one line. JSON's escapes are all TOML's too, and TOML needs one more.
pub(super) fn quote(text: &str) -> String {
    serde_json::json!(text).to_string().replace('\u{7F}', "\\u007F")
}

/// A TOML list of strings.
pub(super) fn quote_all<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", texts.into_iter().map(|text| quote(text.as_ref())).collect::<Vec<_>>().join(", "))
}

/// A column's name in SQL.
pub(super) fn quote_sql(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// An expression as a TOML string, without escapes where it can do without.
pub(super) fn quote_expression(sql: &str) -> String {
    match sql {
        _ if sql.contains(char::is_control) || sql.contains("'''") => quote(sql),
        _ if sql.contains('\'') => format!("'''{sql}'''"),
        _ => format!("'{sql}'"),
    }
}
