//! Writes small `.xlsx` files.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// The XML of a sheet's cells, from lines of cells between bars.
///
/// A cell is a number, `TRUE`, `FALSE`, an error after `#`, a formula after `=`, a date's serial number
/// after `@`, a duration in days after `~`, or else text. After `'` it is always text.
pub fn cells(lines: &str) -> String {
    let cell = |(column, text): (usize, &str), row: usize| {
        let (attributes, content) = match text.split_at_checked(1) {
            _ if text.is_empty() => return String::new(),
            _ if text.parse::<f64>().is_ok() => ("", format!("<v>{text}</v>")),
            _ if matches!(text, "TRUE" | "FALSE") => (r#"t="b""#, format!("<v>{}</v>", u8::from(text == "TRUE"))),
            Some(("#", _)) => (r#"t="e""#, format!("<v>{text}</v>")),
            Some(("=", formula)) => ("", format!("<f>{formula}</f><v/>")),
            Some(("@", serial)) => (r#"s="1""#, format!("<v>{serial}</v>")),
            Some(("~", days)) => (r#"s="2""#, format!("<v>{days}</v>")),
            _ => (r#"t="inlineStr""#, format!("<is><t>{}</t></is>", text.trim_start_matches('\''))),
        };
        format!(r#"<c r="{}{row}" {attributes}>{content}</c>"#, char::from(b'A' + column as u8))
    };
    let row = |(line, row): (&str, usize)| {
        format!(r#"<row r="{row}">{}</row>"#, line.split('|').enumerate().map(|it| cell(it, row)).collect::<String>())
    };
    lines.lines().zip(1..).map(row).collect()
}

/// A workbook of `sheets`, each a name and its [`cells`]. One whose name starts with a dot is hidden.
pub fn workbook(sheets: &[(&str, String)]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let mut listed = String::new();
    let mut links = String::new();
    for ((name, cells), id) in sheets.iter().zip(1..) {
        let state = if name.starts_with('.') { "hidden" } else { "visible" };
        listed += &format!(r#"<sheet name="{name}" sheetId="{id}" state="{state}" r:id="r{id}"/>"#);
        links += &format!(r#"<Relationship Id="r{id}" Type="{KINDS}/worksheet" Target="worksheets/{id}.xml"/>"#);
        add(&format!("xl/worksheets/{id}.xml"), format!("<worksheet><sheetData>{cells}</sheetData></worksheet>"));
    }
    let root = format!(r#"<Relationship Id="r" Type="{KINDS}/officeDocument" Target="xl/workbook.xml"/>"#);
    let formats = r#"<xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/>"#;
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{listed}</sheets></workbook>"#));
    add("xl/styles.xml", format!("<styleSheet><cellXfs>{formats}</cellXfs></styleSheet>"));
    zip.finish().unwrap().into_inner()
}
