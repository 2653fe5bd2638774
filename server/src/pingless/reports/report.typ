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
// A very long name may break anywhere, or it would leave the page. Empty spacing allows that, and unlike a zero-width
// space it leaves the name for a search to find.
#let breaking(limit, body) = {
  show regex("\S{" + str(limit) + ",}"): name => name.text.clusters().map(text).join(h(0pt))
  body
}
#show: breaking.with(45)

#let listed(facts) = grid(
  columns: (auto, 1fr), column-gutter: 1.2em, row-gutter: 0.7em,
  ..facts.map(((name, value)) => (text(fill: grey, name), value)).flatten(),
)

#let noted(words) = par(text(fill: grey, size: 8pt, words))

#let tabulated(data) = {
  set text(size: if data.columns.len() > 7 { 7pt } else { 8pt })
  let roles = data.columns.map(column => column.role)
  show: breaking.with(20)
  let longest(place) = calc.max(..data.rows.map(row => row.at(place).clusters().len()))
  let styled(role, cell) = if role == "interval" { text(fill: grey, cell) } else { cell }
  table(
    columns: roles.enumerate().map(((place, role)) => if role == "name" and longest(place) > 19 and roles.last() != "result" {
      calc.min(longest(place), 40) * 1fr
    } else { auto }),
    align: roles.map(role => if role == "figure" { right } else { left }),
    stroke: (_, row) => (bottom: if row == 0 { 0.7pt } else { 0.3pt + rgb("#cccccc") }),
    inset: (x: 4pt, y: 3.5pt),
    table.header(..data.columns.map(column => styled(column.role, strong(column.heading)))),
    ..data.rows.map(row => roles.zip(row).map(pair => styled(..pair))).flatten(),
  )
  if data.more.len() > 0 {
    noted([#data.more.len() more rows are left out. The study can send them all, as HTML or CSV.])
  }
}

#let shown(section) = {
  block(sticky: true, section.text)
  if section.chart != none {
    block(breakable: false, {
      block(below: 0.5em, image(bytes(section.chart.svgs.first()), format: "svg", width: 100%, alt: "Chart: " + section.text))
      noted(section.chart.caption)
    })
  }
  if section.table != none { tabulated(section.table) }
  if section.command != none { block(fill: pale, width: 100%, inset: 8pt, raw(section.command, block: true)) }
  if section.note != "" { noted(section.note) }
}

#let bulleted(title, sentences) = if sentences.len() > 0 {
  heading(level: 2, title)
  list(spacing: 0.9em, ..sentences)
}

#heading(level: 1, report.title)
#v(0.5em)
#par(text(size: 8pt, report.facts.map(((name, value)) => box[#text(fill: grey, name + ":") #value]).join(h(1.2em, weak: true))))
#block(
  stroke: (left: 3pt + if report.is_poor { rgb("#d55e00") } else { blue }), inset: 8pt, above: 1.4em,
  text(size: 12pt, strong(report.verdict)),
)
#if report.key_figures.len() > 0 {
  grid(
    columns: (1fr,) * report.key_figures.len(), inset: 6pt, stroke: 0.5pt + rgb("#cccccc"),
    ..report.key_figures.map(each => stack(
      spacing: 6pt, text(size: 13pt, strong(each.value)), text(size: 7.5pt, each.name), text(size: 7.5pt, fill: grey, each.beside),
    )),
  )
}
#bulleted(report.points_title, report.points)
#if report.lead != none {
  heading(level: 2, report.lead.title)
  shown(report.lead)
}

#let judged = {
  for (place, finding) in report.findings.enumerate() {
    // The first page must have a chart, so the first finding starts there even if it cannot end there.
    block(fill: pale, width: 100%, inset: 10pt, breakable: place == 0 and report.lead == none, {
      par(text(size: 10.5pt, strong(finding.title)))
      par(finding.sentence)
      if finding.exhibit != none { shown(finding.exhibit) }
      listed(finding.facts)
    })
  }
  bulleted("Poor figures", report.standouts)
  bulleted(report.others_title, report.others)
  if report.more_others.len() > 0 { noted[#report.more_others.len() smaller ones are left out.] }
  block(breakable: report.tested.rows.len() > 20, above: 2em, {
    heading(level: 2, "What was tested, and what was not")
    tabulated(report.tested)
    for caveat in report.caveats { noted(caveat) }
  })
}

#if report.are_findings_first { judged }
#for section in report.sections {
  let is_long = section.table != none and section.table.rows.len() > if section.chart == none { 16 } else { 8 }
  block(breakable: is_long, above: 2em, {
    heading(level: 2, section.title)
    shown(section)
  })
}

#if report.left_out != "" { noted(report.left_out) }
#if not report.are_findings_first { judged }

#heading(level: 2, "Method and limits")
#for (lead, words) in report.method { par(strong(lead + ". ") + words) }
