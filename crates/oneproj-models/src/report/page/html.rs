//! Just enough HTML for a page. Text is escaped here, unless an argument is said to be HTML.

/// A whole page around a `body` of HTML. Its styles reach nothing outside it, so a notebook can show it too.
pub fn document(title: &str, body: &str) -> String {
    let title = escaped(title);
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <title>{title}</title><style>{}</style></head>\n\
         <body><div class=\"oneproj\"><h1>{title}</h1>\n{body}</div></body></html>\n",
        include_str!("style.css"),
    )
}

/// The main figures of a page, by name.
pub fn headline(figures: &[(String, String)]) -> String {
    let figure = |(name, value): &(String, String)| {
        format!("<div><dt>{}</dt><dd>{}</dd></div>", escaped(name), escaped(value))
    };
    format!("<dl class=\"figures\">{}</dl>\n", figures.iter().map(figure).collect::<String>())
}

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub fn section(heading: &str, note: &str, cards: impl IntoIterator<Item = String>) -> String {
    let cards: String = cards.into_iter().collect();
    if cards.is_empty() {
        return cards;
    }
    format!("<h2>{heading}</h2><p>{}</p><div class=\"cards\">\n{cards}</div>\n", escaped(note))
}

pub fn warnings(warnings: &[String]) -> String {
    warnings.iter().map(|it| format!("<p>Warning: {}.</p>", escaped(it))).collect()
}

/// One of so many chapters, around a `body` of HTML. Many are folded away until they are asked for.
pub fn chapter(heading: &str, body: &str, count: usize) -> String {
    const MOST_OPEN: usize = 5;
    let open = if count <= MOST_OPEN { " open" } else { "" };
    format!("<details class=\"chapter\"{open}><summary>{}</summary>\n{body}</details>\n", escaped(heading))
}

/// Cards that are folded away under a `summary` until they are asked for.
pub fn folded_cards(summary: &str, cards: impl IntoIterator<Item = String>) -> String {
    let cards: String = cards.into_iter().collect();
    if cards.is_empty() {
        return cards;
    }
    format!(
        "<details><summary>{}</summary><div class=\"cards\">\n{cards}</div></details>\n",
        escaped(summary)
    )
}

pub fn table(
    class: &str,
    heading: &str,
    pairs: impl IntoIterator<Item = (impl AsRef<str>, String)>,
) -> String {
    let row = |(left, right): (_, String)| {
        format!("<tr><th>{}</th><td>{}</td></tr>", escaped(AsRef::as_ref(&left)), escaped(&right))
    };
    let rows: String = pairs.into_iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("<div class=\"card {class}\"><h3>{}</h3><table>{rows}</table></div>\n", escaped(heading))
    }
}

/// `note` and `contents` are HTML.
pub fn card(heading: &str, note: &str, contents: &str) -> String {
    format!("<div class=\"card\"><h3>{}</h3><p>{note}</p>{contents}</div>\n", escaped(heading))
}

/// A table of figures, which is folded away until it is asked for.
pub fn folded(rows: &[Vec<String>]) -> String {
    let row = |cells: &Vec<String>| {
        format!(
            "<tr>{}</tr>",
            cells.iter().map(|cell| format!("<td>{}</td>", escaped(cell))).collect::<String>()
        )
    };
    format!(
        "<details><summary>Numbers</summary><table>{}</table></details>",
        rows.iter().map(row).collect::<String>()
    )
}
