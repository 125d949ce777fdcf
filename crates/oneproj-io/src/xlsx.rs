//! Writes sheets as an `.xlsx` workbook: the few parts of ECMA-376 that text, numbers and formulas need.

use std::io::{self, Cursor, Write};

use oneproj_table::Type;
use oneproj_table::sheet::{Cell, MOST_COLUMNS, Sheet, column_letters};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Excel's limits on the rows of a sheet, and on the length of a text and of a formula.
const MOST_ROWS: usize = 1 << 20;
const LONGEST_TEXT: usize = 32_767;
const LONGEST_FORMULA: usize = 8_192;
/// The least and the greatest width of a column, in letters.
const WIDTHS: [usize; 2] = [11, 40];

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const CONTENT: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml";
/// Plain, the header's, and then those of inputs: numbers, text, dates and times.
const STYLES: &str = r#"<fonts><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>
<fill><patternFill patternType="solid"><fgColor rgb="FFFFF6DD"/></patternFill></fill></fills>
<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>
<cellXfs><xf/><xf fontId="1" applyFont="1"/><xf fillId="2" applyFill="1"/>
<xf fillId="2" applyFill="1" numFmtId="49" applyNumberFormat="1"/><xf fillId="2" applyFill="1" numFmtId="14" applyNumberFormat="1"/>
<xf fillId="2" applyFill="1" numFmtId="46" applyNumberFormat="1"/></cellXfs>
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>"#;

/// The bytes of the workbook. Its formulas are computed when it is opened.
pub fn xlsx(sheets: &[Sheet]) -> io::Result<Vec<u8>> {
    let each = |entry: &dyn Fn(usize, &Sheet) -> String| -> String {
        (1..).zip(sheets).map(|(at, sheet)| entry(at, sheet)).collect()
    };
    let typed = |part: &str, kind: &str| {
        format!(r#"<Override PartName="/xl/{part}.xml" ContentType="{CONTENT}.{kind}+xml"/>"#)
    };
    let related = |id: usize, kind: &str, target: &str| {
        format!(
            r#"<Relationship Id="rId{id}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}.xml"/>"#
        )
    };
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut part = |path: &str, root: &str, schema: &str, body: &str| {
        zip.start_file(path, SimpleFileOptions::default())?;
        let opening = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
        zip.write_all(format!("{opening}\n<{root} xmlns=\"{SCHEMAS}/{schema}\">{body}</{root}>").as_bytes())
    };
    let (main, relationships) = ("spreadsheetml/2006/main", "package/2006/relationships");

    let types = r#"<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#.to_owned()
        + &typed("workbook", "sheet.main")
        + &typed("styles", "styles")
        + &each(&|at, _| typed(&format!("worksheets/sheet{at}"), "worksheet"));
    part("[Content_Types].xml", "Types", "package/2006/content-types", &types)?;
    part("_rels/.rels", "Relationships", relationships, &related(1, "officeDocument", "xl/workbook"))?;
    let tabs = each(&|at, sheet| format!(r#"<sheet name="{}" sheetId="{at}" r:id="rId{at}"/>"#, sheet.name));
    let book = format!(
        r#"<sheets xmlns:r="{SCHEMAS}/officeDocument/2006/relationships">{tabs}</sheets><calcPr fullCalcOnLoad="1"/>"#
    );
    part("xl/workbook.xml", "workbook", main, &book)?;
    let links = each(&|at, _| related(at, "worksheet", &format!("worksheets/sheet{at}")))
        + &related(sheets.len() + 1, "styles", "styles");
    part("xl/_rels/workbook.xml.rels", "Relationships", relationships, &links)?;
    part("xl/styles.xml", "styleSheet", main, STYLES)?;
    for (at, sheet) in (1..).zip(sheets) {
        part(&format!("xl/worksheets/sheet{at}.xml"), "worksheet", main, &worksheet(sheet)?)?;
    }
    Ok(zip.finish()?.into_inner())
}

fn worksheet(Sheet { name, rows, inputs, .. }: &Sheet) -> io::Result<String> {
    let check = |count: usize, most: usize, what: &str| match count <= most {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "the sheet {name} would have {count} {what}, and a workbook allows {most}"
        ))),
    };
    let mut widths = vec![WIDTHS[0]; rows.iter().map(Vec::len).max().unwrap_or(0)];
    check(rows.len(), MOST_ROWS, "rows").and(check(widths.len(), MOST_COLUMNS, "columns"))?;
    let style = |column: usize| match inputs.get(column) {
        None => 0,
        Some(Type::Number | Type::Boolean) => 2,
        Some(Type::Text) => 3,
        Some(Type::Date) => 4,
        Some(Type::Time) => 5,
    };
    let mut data = String::new();
    for (row, cells) in (1..).zip(rows) {
        data += &format!(r#"<row r="{row}">"#);
        for (column, cell) in cells.iter().enumerate() {
            let value =
                |number: f64| if number.is_finite() { format!("<v>{number:?}</v>") } else { String::new() };
            let contents = match cell {
                Cell::Empty => continue,
                Cell::Number(number) => format!(">{}", value(*number)),
                Cell::Text(text) => {
                    check(text.encode_utf16().count(), LONGEST_TEXT, "characters in a cell")?;
                    widths[column] = widths[column].max(text.chars().count() + 2).min(WIDTHS[1]);
                    format!(r#" t="inlineStr"><is><t xml:space="preserve">{}</t></is>"#, escaped(text))
                }
                Cell::Formula(formula, known) => {
                    check(formula.len(), LONGEST_FORMULA, "characters in a formula")?;
                    format!("><f>{}</f>{}", escaped(formula), known.map(value).unwrap_or_default())
                }
            };
            let style = if row == 1 { 1 } else { style(column) };
            data += &format!(r#"<c r="{}{row}" s="{style}"{contents}</c>"#, column_letters(column));
        }
        data += "</row>";
    }
    let column = |(at, width): (usize, &usize)| {
        format!(
            r#"<col min="{0}" max="{0}" width="{width}" style="{1}" customWidth="1"/>"#,
            at + 1,
            style(at)
        )
    };
    let frozen = r#"<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView>"#;
    let columns: String = widths.iter().enumerate().map(column).collect();
    Ok(format!("<sheetViews>{frozen}</sheetViews><cols>{columns}</cols><sheetData>{data}</sheetData>"))
}

/// What XML cannot hold is written like `_x0001_`, and so is the underscore of text that looks like that.
fn escaped(text: &str) -> String {
    let escape = |(at, letter): (usize, char)| match (letter, &text.as_bytes()[at..]) {
        ('&', _) => "&amp;".into(),
        ('<', _) => "&lt;".into(),
        ('>', _) => "&gt;".into(),
        ('\t' | '\n', _) => letter.to_string(),
        ('\0'..' ' | '\u{FFFE}' | '\u{FFFF}', _) | ('_', [_, b'x', _, _, _, _, b'_', ..]) => {
            format!("_x{:04X}_", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    text.char_indices().map(escape).collect()
}
