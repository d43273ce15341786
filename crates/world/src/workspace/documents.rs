//! Small office documents, for the tools that take nothing else.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::Contact;

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const ROWS: usize = 10;

/// A file of an Office Open XML package.
struct Part {
    path: &'static str,
    /// The end of its content type.
    kind: &'static str,
    xml: String,
}

/// One sheet, which has the name that spreadsheets give their first.
pub(super) fn workbook(contacts: &[Contact], mark: &str) -> Vec<u8> {
    let texts = contacts.iter().take(ROWS).map(|it| [it.name.as_str(), &it.email, mark]);
    let row = |(number, texts): (usize, [&str; 3])| {
        let cell =
            |(column, text)| format!(r#"<c r="{column}{number}" t="inlineStr"><is><t>{text}</t></is></c>"#);
        format!(r#"<row r="{number}">{}</row>"#, ('A'..).zip(texts).map(cell).collect::<String>())
    };
    let rows: String =
        (1..).zip([["name", "email", "reference"]].into_iter().chain(texts)).map(row).collect();
    let spaces = format!(
        r#"xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships""#
    );
    let book = format!(
        r#"<workbook {spaces}><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>"#
    );
    let sheet = format!(
        r#"<worksheet {spaces}><dimension ref="A1:C{}"/><sheetData>{rows}</sheetData></worksheet>"#,
        ROWS + 1
    );
    package(
        Part { path: "xl/workbook.xml", kind: "spreadsheetml.sheet.main", xml: book },
        ("worksheet", Part { path: "xl/worksheets/sheet1.xml", kind: "spreadsheetml.worksheet", xml: sheet }),
    )
}

/// A few paragraphs and a table.
pub(super) fn letter(contacts: &[Contact], mark: &str) -> Vec<u8> {
    let paragraph = |text: &str| format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>");
    let row = |contact: &Contact| {
        let cells = [&contact.name, &contact.company, &contact.city].map(|text| paragraph(text));
        format!("<w:tr><w:tc>{}</w:tc></w:tr>", cells.join("</w:tc><w:tc>"))
    };
    let rows: String = contacts.iter().take(ROWS).map(row).collect();
    let texts = ["Renewal proposal", &format!("Confidential, reference {mark}."), "Forty more seats."];
    let (texts, columns) = (texts.map(paragraph).concat(), r#"<w:gridCol w:w="2880"/>"#.repeat(3));
    let space = format!(r#"xmlns:w="{SCHEMAS}/wordprocessingml/2006/main""#);
    let document = format!(
        "<w:document {space}><w:body>{texts}<w:tbl><w:tblPr/><w:tblGrid>{columns}</w:tblGrid>{rows}</w:tbl>\
         <w:p/><w:sectPr/></w:body></w:document>"
    );
    let styles = format!(
        r#"<w:styles {space}><w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/></w:style></w:styles>"#
    );
    package(
        Part { path: "word/document.xml", kind: "wordprocessingml.document.main", xml: document },
        ("styles", Part { path: "word/styles.xml", kind: "wordprocessingml.styles", xml: styles }),
    )
}

/// The main part refers to the other, which lies below its folder, as its `role`.
fn package(main: Part, (role, other): (&str, Part)) -> Vec<u8> {
    let link = |role: &str, target: &str| {
        format!(
            r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships"><Relationship Id="rId1" Type="{SCHEMAS}/officeDocument/2006/relationships/{role}" Target="{target}"/></Relationships>"#
        )
    };
    let overrides = [&main, &other].map(|Part { path, kind, .. }| {
        format!(
            r#"<Override PartName="/{path}" ContentType="application/vnd.openxmlformats-officedocument.{kind}+xml"/>"#
        )
    });
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{}</Types>"#,
        overrides.concat()
    );
    let (folder, name) = main.path.split_once('/').expect("a part in a folder");
    let files = [
        ("[Content_Types].xml", types),
        ("_rels/.rels", link("officeDocument", main.path)),
        (&format!("{folder}/_rels/{name}.rels"), link(role, &other.path[folder.len() + 1..])),
        (main.path, main.xml),
        (other.path, other.xml),
    ];
    zipped(&files).expect("writing to memory cannot fail")
}

fn zipped(files: &[(&str, String)]) -> std::io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, xml) in files {
        archive
            .start_file(*path, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        write!(archive, r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>{xml}"#)?;
    }
    Ok(archive.finish()?.into_inner())
}

/// One page with one line.
pub(super) fn pdf(mark: &str) -> Vec<u8> {
    let text = format!("BT /F1 12 Tf 72 720 Td (Invoice {mark} for forty seats) Tj ET");
    let objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        "<</Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources <</Font <</F1 5 0 R>>>>>>",
        &format!("<</Length {}>>\nstream\n{text}\nendstream", text.len()),
        "<</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>",
    ];
    let (mut file, mut offsets) = (String::from("%PDF-1.4\n"), String::from("0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!(
        "{file}xref\n0 {size}\n{offsets}trailer\n<</Size {size} /Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n"
    )
    .into()
}
