// Lays out the blocks of document.py. The values are strings, and are never evaluated.
#let doc = json("report.json")
#let (ink, soft, rule, wash) = ("#1c2430", "#59636f", "#d9dee5", "#f4f6f8").map(rgb)
#let tones = (
  good: (rgb("#17663a"), rgb("#e2f3e8")),
  bad: (rgb("#b3261e"), rgb("#fbe4e1")),
  warn: (rgb("#855400"), rgb("#fdf0d3")),
  info: (rgb("#1d5394"), rgb("#e3edf9")),
  muted: (soft, wash),
)
// Typst draws a variable font at its default weight. That of Noto Sans CJK is hairline, while its
// Mono sibling has the same ideographs at regular weight. Neither gives a bold, hence the stroke.
#let chinese = ("Noto Sans Mono CJK SC", "PingFang SC", "Microsoft YaHei")
#let bold(body, fill: ink) = {
  show regex("\p{Han}+"): set text(stroke: 0.028em + fill)
  text(weight: "bold", fill: fill, body)
}
#set document(title: doc.title, date: none)
#set text(
  font: ("Liberation Sans", "Arial", "Libertinus Serif", ..chinese),
  size: 9pt, fill: ink, lang: doc.language,
)
#set par(leading: 0.6em, spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 16mm, top: 18mm, bottom: 16mm),
  header: if doc.banner != "" {
    block(width: 100%, inset: 5pt, radius: 2pt, fill: tones.warn.last(),
      bold(doc.banner, fill: tones.warn.first()))
  },
  footer: if not doc.one_page {
    context align(right, text(8pt, soft, counter(page).display("1 / 1", both: true)))
  },
)
#show heading: it => block(sticky: true, above: 1.5em, below: 0.8em, text(12pt, it.body))
// Ids and JSON have no spaces to break at.
#let breakable(run) = run.text.clusters().map(box).join(h(0pt, weak: true))
#show regex("[!-~]{24,}"): breakable

#let colon = if doc.language == "zh" { "：" } else { ": " }
#let tag(cell) = if cell.tone == "" { cell.text } else {
  let (tone, tint) = tones.at(cell.tone)
  box(fill: tint, inset: (x: 3pt), outset: (y: 2.2pt), radius: 1.5pt, bold(cell.text, fill: tone))
  if cell.caveat != "" { linebreak() + text(7pt, fill: soft, cell.caveat) }
}
#let capital(words) = words.replace(regex("^[a-z]"), found => upper(found.text))
#let tagged(b) = if "tag" in b { h(5pt) + text(8pt, tag(b.tag)) }
#let mono = ("DejaVu Sans Mono", ..chinese)
// A cell of an exhibit has parts, of which some are marked, and may have a bar.
#let cell(content) = if "parts" not in content { tag(content) } else {
  let words = content.parts.map(((part, marked)) => {
    if marked { highlight(fill: rgb("#ffe58a"), underline(part)) }
    else if content.at("bold", default: false) { bold(part) } else { part }
  }).join()
  if content.bar == none { words } else {
    let bar = rect(width: content.bar * 100%, height: 6pt, fill: rgb("#3d6da8"))
    grid(columns: (3fr, 2fr), gutter: 4pt, block(width: 100%, fill: wash, bar), words)
  }
}
#let draw-table(b) = {
  set text(8.3pt)
  set table.cell(breakable: false)
  table(
    columns: b.widths.map(width => width * 1fr),
    inset: (x: 4pt, y: 4.2pt),
    align: (x, _) => if x in b.numbers { right } else { left },
    stroke: (_, y) => (bottom: if y == 0 { 0.7pt + ink } else { 0.4pt + rule }),
    fill: (_, y) => if y > 0 and y == b.marked + 1 { tones.info.last() },
    table.header(..b.head.map(label => bold(label, fill: soft))),
    ..b.rows.flatten().map(cell),
  )
}
#let pane(label, body) = block(width: 100%, inset: 6pt, spacing: 5pt, fill: wash, {
  if label != "" { block(below: 5pt, text(7.5pt, bold(label, fill: soft))) }
  par(leading: 0.5em, text(7pt, font: mono, body))
})
#let kinds = (
  heading: b => heading(bold(capital(b.text)) + tagged(b)),
  contents: b => {
    block(text(10pt, bold(b.text)))
    outline(title: none)
  },
  subheading: b => block(sticky: true, above: 1.3em, text(10pt, bold(b.text))),
  fold: b => block(sticky: true, above: 1.1em, text(8.5pt, bold(b.text, fill: soft))),
  exhibit: b => block(breakable: false, above: 1.1em, {
    block(below: 6pt, bold(b.title))
    for (label, body) in b.given { if label == "" { par(body) } else { pane(label, body) } }
    if "note" in b.table and b.table.note != "" { par(text(8pt, soft, b.table.note)) }
    block(above: 4pt, draw-table(b.table))
  }),
  findings: b => for entry in b.entries {
    block(below: 0.65em, bold(capital(entry.name) + colon) + entry.harm)
    block(above: 0.65em, list(..entry.lines.map(((target, body, grade)) => {
      if target != "" { bold(target + colon) }
      body + " " + text(7.5pt, tag((text: grade, tone: "muted", caveat: "")))
    })))
  },
  text: b => par(b.text),
  note: b => par(text(8pt, soft, b.text)),
  list: b => list(spacing: 0.7em, ..b.entries.map(((label, body)) => bold(label + colon) + body)),
  verdict: b => {
    let (tone, tint) = tones.at(b.tone)
    block(width: 100%, inset: 11pt, fill: tint, stroke: (left: 4pt + tone), {
      block(text(19pt, bold(b.text, fill: tone)))
      text(10pt, b.reasons.join(linebreak()))
    })
  },
  figures: b => grid(
    columns: (1fr,) * b.entries.len(), column-gutter: 6pt, inset: 6pt, stroke: 0.6pt + rule,
    ..b.entries.map(((label, value, note)) => stack(
      spacing: 6pt, text(8pt, soft, label), text(15pt, bold(value)), text(8pt, soft, note),
    )),
  ),
  stills: b => grid(
    columns: (1fr,) * b.columns, gutter: 6pt,
    ..b.labels.enumerate().map(((n, label)) => block(breakable: false, stack(
      spacing: 3pt, image("still-" + str(n) + ".jpg", width: 100%), text(7pt, soft, label),
    ))),
  ),
  command: b => block(breakable: false, pane(b.label, b.printed)),
  warning: b => block(
    width: 100%, inset: 7pt, fill: tones.warn.last(), bold(b.text, fill: tones.warn.first()),
  ),
  table: draw-table,
)
#let draw(blocks) = for (n, b) in blocks.enumerate() {
  // What introduces a command stays on its page.
  let introduces = b.kind == "text" and blocks.slice(n + 1).any(next => next.kind == "command")
  if introduces { block(sticky: true, b.text) } else { kinds.at(b.kind)(b) }
  if b.kind == "fold" { draw(b.blocks) }
}

#let body = {
  block(text(17pt, bold(doc.title)))
  par(text(soft, doc.subtitle))
  draw(doc.blocks)
}
// The card's lists are bounded, but fonts and names vary, so what is still too tall is shrunk.
#if doc.one_page {
  layout(room => {
    let whole(factor) = block(width: room.width / factor, breakable: false, body)
    let fits(factor) = measure(whole(factor)).height * factor <= room.height
    let factor = range(20, 1, step: -1).map(n => n / 20).find(fits)
    place(scale(factor * 100%, reflow: true, whole(factor)))
  })
} else { body }
