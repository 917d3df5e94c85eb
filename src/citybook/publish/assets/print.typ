// The design of every PDF. print.lua calls the functions defined here, and pdf.py
// sets `other-fonts`.
#let accent = rgb("#0b5c8a")
#let quiet = luma(95)
#let is-book = $if(book)$true$else$false$endif$
#let text-width = 16.25cm
#let title = [$title$]

#set document(title: title, date: none)
#set text(font: ("Libertinus Serif", "DejaVu Sans", ..other-fonts), size: 11pt, lang: "en")
#set par(justify: true, leading: 0.62em, spacing: 1em)
#set smartquote(enabled: false)
#set list(indent: 0.4em)
#set page(paper: "a4", margin: (x: 2.37cm, top: 2.6cm, bottom: 2.4cm))
#show link: set text(accent)
#show raw: set text(font: ("DejaVu Sans Mono", "DejaVu Sans", ..other-fonts), size: 1.02em)
#show raw.where(block: false): it => { show ",": "," + sym.zws; it }
#show raw.where(block: true): it => block(
  fill: luma(246), inset: 7pt, radius: 2pt, width: 100%, breakable: it.lines.len() > 20,
  { set par(justify: false); set text(size: 8.2pt); it },
)

#set heading(numbering: (..parts) => if parts.pos().len() < 3 { numbering("1.1", ..parts) })
#show heading: set text(accent, hyphenate: false)
#show heading: set par(justify: false)
#show heading: set block(above: 1.6em, below: 0.9em)
#show heading.where(level: 3): it => block(it.body)
#show heading.where(level: 1): it => if is-book {
  pagebreak(weak: true)
  block(above: 0pt, below: 1.4em, {
    if it.numbering != none { text(12pt, quiet)[Chapter #counter(heading).display("1")]; linebreak() }
    text(21pt, it.body)
  })
} else { it }

#let caption(body) = align(left, text(9.5pt, body))
#show figure: set block(above: 1.4em, below: 1.4em)
#let numbered-figure(picture, words) = figure(
  { picture; v(-0.3em); caption(words) }, numbering: none,
)
#let numbered-equation(number, body) = block(width: 100%, grid(
  columns: (1fr, auto), align: horizon, body, [(#number)],
))
// `make` takes the cells' inset. A narrow table is spread over the text's width.
#let ruled-table(columns, may-float, make, words) = {
  set text(9pt, number-width: "tabular", hyphenate: false)
  set par(justify: false)
  set table(stroke: (_, y) => (top: if y == 0 { 0.7pt } else { 0.3pt + luma(215) }, bottom: 0.7pt))
  set table.hline(stroke: 0.4pt)
  set table.cell(breakable: false)
  show table.cell.where(y: 0): strong
  let padded(extra) = make((x, _) => (
    y: 3.4pt,
    left: 5pt + if x > 0 { extra } else { 0pt },
    right: 5pt + if x < columns - 1 { extra } else { 0pt },
  ))
  context {
    let slack = calc.max(0pt, text-width - measure(padded(0pt)).width)
    let whole = {
      block(sticky: true, below: 0.7em, caption(words))
      padded(slack / calc.max(2, 2 * (columns - 1)))
    }
    // One of middling height floats, since a figure could come between the halves of a broken one.
    let height = measure(block(width: text-width, whole)).height
    if may-float and figure.placement != none and 5.5cm < height and height < 15cm {
      place(auto, float: true, align(left, block(width: 100%, whole)))
    } else {
      if not may-float and height > 5.5cm { place.flush() } // or a figure could split it
      block(width: 100%, breakable: height > if figure.placement == none { 8cm } else { 5.5cm }, above: 1.5em, below: 1.7em, whole)
    }
  }
}
#let findings(body) = block(
  fill: accent.lighten(93%), stroke: (left: 2pt + accent), inset: 10pt, width: 100%,
  { set list(spacing: 0.9em); set par(justify: false); body },
)
#let trust(body) = block(
  stroke: (left: 2pt + luma(200)), inset: (x: 10pt, y: 3pt), width: 100%, above: 1.3em,
  { set list(spacing: 0.8em); set par(justify: false); body },
)
#let omissions(body) = trust(text(10pt, body))
#let answer(body) = {
  body
  if not is-book { pagebreak(weak: true) }
}
// A report's main table and its caveats share a page: the first if they fit, or else the second.
#let together(body) = context {
  let height = measure(block(width: text-width, body)).height
  block(width: 100%, above: 1.4em, breakable: is-book or height > 20cm, body)
}
#let lead-in(body) = block(sticky: true, width: 100%, body)
#let reference-entry(body) = block(spacing: 0.65em, { set par(hanging-indent: 1.5em, justify: false, leading: 0.5em); text(9pt, body) })
#let card(picture, words) = block(breakable: false, grid(
  columns: (5.4cm, 1fr), gutter: 1.2em, align: (center + horizon, left + horizon),
  { set image(height: 2.1cm, fit: "contain"); picture }, words,
))

#if is-book {
  page({
    v(28%)
    set par(justify: false)
    text(34pt, accent, weight: "bold", title)
    v(0.2em)
    line(length: 100%, stroke: 1pt + accent)
    text(13.5pt)[$subtitle$]
    v(1fr)
    text(13pt, quiet)[$author$]
  })
  show outline.entry.where(level: 1): it => block(above: 1.1em, strong(it))
  show link: set text(black)
  page({
    text(21pt, accent, weight: "bold")[Contents]
    set text(9pt)
    set par(leading: 0.5em)
    columns(2, outline(title: none, target: heading.where(level: 1).or(heading.where(level: 2, outlined: true))))
  })
}

#set page(
  header: context {
    let starts = query(heading.where(level: 1)).filter(it => it.location().page() <= here().page())
    let opens = if is-book { starts.len() > 0 and starts.last().location().page() == here().page() } else { here().page() == 1 }
    if not opens {
      set text(9pt, quiet)
      title
      let right = emph(if is-book { starts.last().body } else [$subtitle$])
      if measure(text(9pt)[#title #right]).width < text-width - 1cm { h(1fr); right }
    }
  },
  footer: context align(center, text(9pt, quiet, counter(page).display())),
)

#if not is-book {
  block(below: 0.8em, text(22pt, accent, weight: "bold", hyphenate: false, par(justify: false, title)))
  block(below: 1.5em, text(12pt, quiet)[$subtitle$])
}

$body$
