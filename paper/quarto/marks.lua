-- In the PDF, shade the text that the authors still have to replace. paper.scss does so for HTML.
function Div(div)
  if FORMAT == "typst" and (div.classes:includes("stock") or div.classes:includes("unwritten")) then
    local shaded = '#block(fill: rgb("#fff6dd"), stroke: (left: 2pt + rgb("#e69f00")), inset: 7pt, width: 100%)['
    return { pandoc.RawBlock("typst", shaded), div, pandoc.RawBlock("typst", "]") }
  end
end

-- Where a figure has no alt text of its own, as an author's may not, a screen reader gets its caption.
function FloatRefTarget(float)
  if FORMAT == "html" and float.type == "Figure" and not float.attributes["fig-alt"] then
    float.content = float.content:walk({
      Image = function(image)
        image.attributes["fig-alt"] = image.attributes["fig-alt"] or pandoc.utils.stringify(float.caption_long)
        return image
      end,
    })
    return float
  end
end
