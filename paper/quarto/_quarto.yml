# `quarto render` builds paper.html, paper.pdf and paper.tex from this folder alone.
project:
  render: [paper.qmd]
bibliography: references.bib
link-citations: true
number-sections: true
date-format: D MMMM YYYY
filters: [marks.lua]
format:
  html:
    embed-resources: true
    html-math-method: mathml
    toc: true
    # A phone has no margin, and gets the copy in the body.
    toc-location: right-body
    format-links: false
    other-links: [{text: PDF, href: paper.pdf, icon: file-pdf}]
    theme: [default, paper.scss]
    include-after-body: back.html
  typst:
    citeproc: true
    papersize: a4
    fontsize: 10pt
    margin: {x: 2.2cm, y: 2.3cm}
    mainfont: Libertinus Serif
    include-before-body: style.typ
  latex:
    documentclass: article
    papersize: a4
    fontsize: 10pt
    geometry: margin=2.2cm
    cite-method: natbib
    biblio-style: plainnat
    natbiboptions: round
    fig-pos: H
    filters: [pdf-figures.lua]
    include-in-header: style.tex
