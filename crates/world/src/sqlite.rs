//! Writes a small SQLite file in memory, which spares every build a copy of SQLite itself.
//!
//! A row must fit one page, and a table's leaves one interior page.

const PAGE: usize = 4096;
const FILE_HEADER: usize = 100;
const LEAF: u8 = 0x0d;
const INTERIOR: u8 = 0x05;

pub(crate) enum Value {
    /// Stands for the row's number, in an `INTEGER PRIMARY KEY` column.
    RowId,
    Integer(i32),
    Text(String),
}

pub(crate) struct Table {
    pub name: &'static str,
    /// Names and types.
    pub columns: Vec<(&'static str, &'static str)>,
    pub rows: Vec<Vec<Value>>,
}

pub(crate) fn database(tables: &[Table]) -> Vec<u8> {
    let mut pages = vec![Vec::new()];
    let mut schema = Vec::new();
    for Table { name, columns, rows } in tables {
        let root = write_rows(&mut pages, rows);
        let columns: Vec<_> = columns.iter().map(|(name, kind)| format!("{name} {kind}")).collect();
        let sql = format!("CREATE TABLE {name} ({})", columns.join(", "));
        let text = |text: &str| Value::Text(text.into());
        let row = [text("table"), text(name), text(name), Value::Integer(root as i32), text(&sql)];
        schema.push(cell(schema.len() + 1, &row));
    }
    pages[0] = page(FILE_HEADER, &schema, None);

    let page_count = pages.len() as u32;
    let mut file = pages.concat();
    file[..24].copy_from_slice(b"SQLite format 3\0\x10\x00\x01\x01\x00\x40\x20\x20");
    // Change counter, size, schema cookie and format, UTF-8, and the writer's counter and version.
    for (at, value) in [(24, 1), (28, page_count), (40, 1), (44, 4), (56, 1), (92, 1), (96, 3_040_001)] {
        file[at..at + 4].copy_from_slice(&u32::to_be_bytes(value));
    }
    file
}

/// Returns the number of the table's root page.
fn write_rows(pages: &mut Vec<Vec<u8>>, rows: &[Vec<Value>]) -> usize {
    let mut children = Vec::new();
    let mut cells = Vec::new();
    let mut used = 8;
    for (written, row) in rows.iter().enumerate() {
        let cell = cell(written + 1, row);
        if used + cell.len() + 2 > PAGE {
            pages.push(page(0, &std::mem::take(&mut cells), None));
            children.push([&(pages.len() as u32).to_be_bytes()[..], &varint(written)].concat());
            used = 8;
        }
        used += cell.len() + 2;
        cells.push(cell);
    }
    pages.push(page(0, &cells, None));
    if !children.is_empty() {
        pages.push(page(0, &children, Some(pages.len() as u32)));
    }
    pages.len()
}

fn page(start: usize, cells: &[Vec<u8>], last_child: Option<u32>) -> Vec<u8> {
    let mut page = vec![0; PAGE];
    let mut end = PAGE;
    let mut pointers = Vec::new();
    for cell in cells {
        page[end - cell.len()..end].copy_from_slice(cell);
        end -= cell.len();
        pointers.extend((end as u16).to_be_bytes());
    }
    let mut head = vec![if last_child.is_some() { INTERIOR } else { LEAF }, 0, 0];
    head.extend([cells.len() as u16, end as u16].map(u16::to_be_bytes).concat());
    head.push(0);
    head.extend(last_child.into_iter().flat_map(u32::to_be_bytes));
    head.extend(pointers);
    page[start..start + head.len()].copy_from_slice(&head);
    page
}

fn cell(row_id: usize, row: &[Value]) -> Vec<u8> {
    let (mut types, mut body) = (Vec::new(), Vec::new());
    for value in row {
        match value {
            Value::RowId => types.push(0),
            Value::Integer(number) => {
                types.push(4);
                body.extend_from_slice(&number.to_be_bytes());
            }
            Value::Text(text) => {
                types.extend(varint(2 * text.len() + 13));
                body.extend_from_slice(text.as_bytes());
            }
        }
    }
    let header = types.len() + 1;
    [varint(header + body.len()), varint(row_id), varint(header), types, body].concat()
}

fn varint(mut number: usize) -> Vec<u8> {
    let mut bytes = vec![(number & 0x7f) as u8];
    while number > 0x7f {
        number >>= 7;
        bytes.insert(0, number as u8 | 0x80);
    }
    bytes
}
