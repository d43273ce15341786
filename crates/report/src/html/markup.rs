//! HTML in which every value is escaped, unless it is itself [`Html`].

use std::io::{self, Write};

use quaranta_record::escape;

#[derive(Clone, Default)]
pub(super) struct Html(String);

impl Html {
    /// Only for markup that quaranta wrote.
    pub fn trusted(markup: String) -> Self {
        Self(markup)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For the long parts of a page, of which `html!` would make two more copies.
    fn between(mut self, before: Html, after: Html) -> Self {
        self.0.insert_str(0, &before.0);
        self.0.push_str(&after.0);
        self
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.0.as_bytes())
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// What can stand in an element, or in a quoted attribute.
pub(super) trait Markup {
    fn markup(&self) -> String;
}

impl Markup for Html {
    fn markup(&self) -> String {
        self.0.clone()
    }
}

impl Markup for str {
    fn markup(&self) -> String {
        let text = escape(self).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        text.replace('"', "&quot;").replace('\'', "&#39;")
    }
}

impl Markup for String {
    fn markup(&self) -> String {
        self.as_str().markup()
    }
}

impl Markup for usize {
    fn markup(&self) -> String {
        self.to_string()
    }
}

impl Markup for f64 {
    fn markup(&self) -> String {
        format!("{self:.1}")
    }
}

impl<T: Markup + ?Sized> Markup for &T {
    fn markup(&self) -> String {
        (**self).markup()
    }
}

impl<T: Markup> Markup for Option<T> {
    fn markup(&self) -> String {
        self.as_ref().map(T::markup).unwrap_or_default()
    }
}

/// As `format!`. Passing the template through `concat!` forbids `{name}`, which would skip escaping.
macro_rules! html {
    ($template:literal $(, $value:expr)* $(,)?) => {
        $crate::html::markup::Html::trusted(format!(
            concat!($template) $(, $crate::html::markup::Markup::markup(&$value))*
        ))
    };
}
pub(super) use html;

pub(super) fn section(title: &str, body: Html) -> Html {
    if body.is_empty() {
        return body;
    }
    let (top, bottom) = section_ends(title);
    body.between(top, bottom)
}

/// As [`section`], for a body that is too long to hold.
pub(super) fn write_section(
    title: &str,
    body: impl Iterator<Item = Html>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut body = body.peekable();
    if body.peek().is_none() {
        return Ok(());
    }
    let (top, bottom) = section_ends(title);
    write_each([top].into_iter().chain(body).chain([bottom]), out)
}

fn section_ends(title: &str) -> (Html, Html) {
    (html!("<section><h2>{}</h2>", title), html!("</section>\n"))
}

pub(super) fn write_each(parts: impl IntoIterator<Item = Html>, out: &mut dyn Write) -> io::Result<()> {
    parts.into_iter().try_for_each(|part| part.write(out))
}

/// The first cell of each row is its heading. A wide table scrolls, by keyboard too.
pub(super) fn table<H: Markup>(label: &str, headings: &[H], rows: impl Iterator<Item = Vec<Html>>) -> Html {
    let cell = |(index, cell): (usize, Html)| match index {
        0 => html!("<th scope=\"row\">{}</th>", cell),
        _ => html!("<td>{}</td>", cell),
    };
    let rows: Html = rows
        .map(|row| html!("<tr>{}</tr>\n", Html::from_iter(row.into_iter().enumerate().map(cell))))
        .collect();
    if rows.is_empty() {
        return rows;
    }
    let headings: Html = headings.iter().map(|heading| html!("<th scope=\"col\">{}</th>", heading)).collect();
    let top = html!(
        "<div class=\"card scroll\" role=\"group\" aria-label=\"{}\" tabindex=\"0\">\
         <table><thead><tr>{}</tr></thead><tbody>",
        label,
        headings
    );
    rows.between(top, html!("</tbody></table></div>"))
}
