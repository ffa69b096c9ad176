bibliography: references.bib
citeproc: true
link-citations: true
number-sections: true
date-format: D MMMM YYYY
format:
  html:
    embed-resources: true
    html-math-method: mathml
    toc: true
    format-links: false
    other-links: [{text: PDF, href: paper.pdf, icon: file-pdf}]
    theme: [default, paper.scss]
  typst:
    papersize: a4
    fontsize: 10pt
    margin: {x: 2.2cm, y: 2.3cm}
    mainfont: Libertinus Serif
    include-before-body: style.typ
