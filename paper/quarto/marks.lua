-- In the PDF, shade the text that the authors still have to replace. paper.scss does so for HTML.
function Div(div)
  if FORMAT == "typst" and (div.classes:includes("stock") or div.classes:includes("unwritten")) then
    local shaded = '#block(fill: rgb("#fff6dd"), stroke: (left: 2pt + rgb("#e69f00")), inset: 7pt, width: 100%)['
    return { pandoc.RawBlock("typst", shaded), div, pandoc.RawBlock("typst", "]") }
  end
end

-- Where a figure has no alt text of its own, as an author's may not, a screen reader gets its caption.
local function with_alt(figure, caption)
  if FORMAT ~= "html" or figure.attributes["fig-alt"] or not caption then return end
  figure.content = figure.content:walk({
    Image = function(image)
      image.attributes["fig-alt"] = image.attributes["fig-alt"] or pandoc.utils.stringify(caption)
      return image
    end,
  })
  return figure
end

function FloatRefTarget(float)
  if float.type == "Figure" then return with_alt(float, float.caption_long) end
end

function Figure(figure)
  return with_alt(figure, figure.caption.long)
end
