// The report comes in as data, so a name is only ever text.
#let report = json(bytes(sys.inputs.report))
#let (grey, blue, pale) = (rgb("#555555"), rgb("#005a8c"), rgb("#f5f7f9"))

#set document(title: report.title)
#set text(font: "DejaVu Sans", size: 9pt, lang: "en", ligatures: false)
#set page(
  paper: "a4",
  margin: (x: 20mm, y: 22mm),
  header: if report.marks.len() > 0 {
    block(fill: rgb("#fff3cd"), width: 100%, inset: 5pt, strong(report.marks.join(" ")))
  },
  footer: context text(size: 7pt, fill: grey, grid(
    columns: (1fr, auto), gutter: 1em, report.credits.join(" "), counter(page).display("1 of 1", both: true),
  )),
)
#show heading.where(level: 1): set text(size: 17pt)
#show heading.where(level: 2): set text(size: 11.5pt, fill: blue)
#show heading.where(level: 2): set block(above: 1.9em, below: 0.9em)
#show raw: set text(font: "DejaVu Sans Mono", size: 7.5pt)
// A very long name may break anywhere, or it would leave the page.
#let breaking(limit, body) = {
  show regex("[^\s\u{200b}]{" + str(limit) + ",}"): name => name.text.clusters().join(sym.zws)
  body
}
#show: breaking.with(45)

#let listed(facts) = grid(
  columns: (auto, 1fr), column-gutter: 1.2em, row-gutter: 0.7em,
  ..facts.map(((name, value)) => (text(fill: grey, name), value)).flatten(),
)

#let tabulated(data) = {
  set text(size: if data.columns.len() > 7 { 7pt } else { 8pt })
  let roles = data.columns.map(column => column.role)
  show: breaking.with(20)
  let longest(place) = calc.max(..data.rows.map(row => row.at(place).clusters().len()))
  let styled(role, cell) = if role == "interval" { text(fill: grey, cell) } else { cell }
  table(
    columns: roles.enumerate().map(((place, role)) => if role == "name" and longest(place) > 19 and data.columns.last().role != "result" {
      calc.min(longest(place), 40) * 1fr
    } else { auto }),
    align: roles.map(role => if role in ("figure", "aside") { right } else { left }),
    stroke: (_, row) => (bottom: if row == 0 { 0.7pt } else { 0.3pt + rgb("#cccccc") }),
    inset: (x: 4pt, y: 3.5pt),
    table.header(..data.columns.map(column => styled(column.role, strong(column.heading)))),
    ..data.rows.map(row => roles.zip(row).map(pair => styled(..pair))).flatten(),
  )
}

#let shown(section) = {
  block(sticky: true, section.text)
  if section.chart != none { image(bytes(section.chart), format: "svg", width: 100%, alt: "Chart: " + section.text) }
  if section.table != none { tabulated(section.table) }
  if section.command != none { block(fill: pale, width: 100%, inset: 8pt, raw(section.command, block: true)) }
  if section.note != "" { par(text(fill: grey, section.note)) }
}

#let bulleted(title, sentences) = if sentences.len() > 0 {
  heading(level: 2, title)
  list(spacing: 0.9em, ..sentences)
}

#heading(level: 1, report.title)
#v(0.8em)
#listed(report.facts)
#block(
  stroke: (left: 3pt + if report.is_poor { rgb("#d55e00") } else { blue }), inset: 8pt, above: 1.8em,
  text(size: 12pt, strong(report.verdict)),
)
#for finding in report.findings {
  block(fill: pale, width: 100%, inset: 10pt, breakable: false, {
    par(text(size: 10.5pt, strong(finding.title)))
    par(finding.sentence)
    listed(finding.facts)
    if finding.exhibit != none { shown(finding.exhibit) }
  })
}
#bulleted("Poor figures", report.standouts)
#bulleted("Met by your users, with a cause elsewhere", report.others)

#block(breakable: false, above: 2em, {
  heading(level: 2, "What was tested, and what was not")
  tabulated(report.tested)
  for caveat in report.caveats { par(text(fill: grey, size: 8pt, caveat)) }
})

#for section in report.sections {
  let is_long = section.table != none and section.table.rows.len() > 16
  block(breakable: is_long, above: 2em, {
    heading(level: 2, section.title)
    shown(section)
  })
}

#heading(level: 2, "Method and limits")
#for (lead, words) in report.method { par(strong(lead + ". ") + words) }
