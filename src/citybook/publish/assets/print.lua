-- Numbers figures, tables and equations as Quarto and Sphinx do, resolves references to them,
-- and sets our own kinds of block for Typst or HTML.

local NOUNS = { fig = "Figure", tbl = "Table", eq = "Equation" }
local CLOSING_TABLES = { checks = true, published = true }
-- In a chapter a figure floats, so that text fills the page that has no room for it. A report or a
-- case study has too little text for that: its figures would drift from their headings.
local FLOATING = "#set figure(placement: if is-book { auto })\n#set heading(outlined: true)"
local IN_PLACE = "#set figure(placement: none)\n#set heading(outlined: not is-book)"
local is_typst = FORMAT == "typst"
local numbers, counts, chapter = {}, {}, 0

local function typst(code) return pandoc.RawBlock("typst", code) end
local function html(code) return pandoc.RawBlock("html", code) end

local function count(label)
  local kind = label:match("^(%a+)-")
  counts[kind] = (counts[kind] or 0) + 1
  numbers[label] = (chapter > 0 and chapter .. "." or "") .. counts[kind]
end

local function name(label) return NOUNS[label:match("^(%a+)-")] .. "\u{a0}" .. numbers[label] end

local function equation_label(paragraph)
  local last = paragraph.content[3]
  return last and last.t == "Str" and last.text:match("^{#(eq%-.+)}$")
end

local function refuse(raw) error("This markup cannot be printed: " .. raw.text) end

local numbering = {
  traverse = "topdown",
  RawBlock = refuse,
  RawInline = refuse,
  Header = function(header)
    if header.level == 1 and not header.classes:includes("unnumbered") then
      chapter, counts = chapter + 1, {}
    end
  end,
  Figure = function(figure) count(figure.identifier) end,
  Table = function(tbl)
    if tbl.identifier ~= "" then count(tbl.identifier) end
  end,
  Para = function(paragraph)
    if equation_label(paragraph) then count(equation_label(paragraph)) end
  end,
}

local inlines = {
  Cite = function(cite)
    local label = cite.citations[1].id
    if not numbers[label] then error("Broken reference: @" .. label) end
    return pandoc.Link(name(label), "#" .. label)
  end,
  Image = function(image)
    image.caption = pandoc.Inlines(image.attributes["fig-alt"] or "")
    image.attributes["fig-alt"] = nil
    return image
  end,
}

local function caption_of(element)
  local words = pandoc.utils.blocks_to_inlines(element.caption.long)
  return pandoc.Inlines({ pandoc.Strong(name(element.identifier)), pandoc.Space() }) .. words
end

-- A call of one of print.typ's functions, with each list of blocks as a content argument.
local function call(opening, label, ...)
  local blocks = pandoc.Blocks({ typst("#" .. opening .. "[") })
  for index, argument in ipairs({ ... }) do
    if index > 1 then blocks:insert(typst("][")) end
    blocks:extend(argument)
  end
  blocks:insert(typst(label and label ~= "" and "] <" .. label .. ">" or "]"))
  return blocks
end

local blocks = {
  Header = function(header)
    if is_typst and header.level == 1 then return { typst(FLOATING), header } end
  end,
  Para = function(paragraph)
    local label = equation_label(paragraph)
    if not label then return end
    local math = pandoc.Plain(paragraph.content[1])
    if is_typst then return call('numbered-equation("' .. numbers[label] .. '")', label, { math }) end
    return pandoc.Div({ math, pandoc.Plain("(" .. numbers[label] .. ")") }, { id = label, class = "equation" })
  end,
  Figure = function(figure)
    local caption = { pandoc.Plain(caption_of(figure)) }
    if is_typst then return call("numbered-figure", figure.identifier, figure.content, caption) end
    figure.caption.long = caption
    return figure
  end,
  Table = function(tbl)
    local label = tbl.identifier
    for index, column in ipairs(tbl.colspecs) do tbl.colspecs[index] = { column[1] } end
    local caption = label ~= "" and { pandoc.Plain(caption_of(tbl)) } or {}
    if not is_typst then
      tbl.caption.long = caption
      return pandoc.Div(tbl, { class = "scrolls" })
    end
    tbl.identifier, tbl.caption.long = "", {}
    local written = pandoc.write(pandoc.Pandoc({ tbl }), "typst", { wrap_text = "none" })
    local cells = written:match("#table%(%s*columns: %d+,(.*)%)%]%s*, kind: table")
    -- Tables that the text does not name, and those that close a chapter, stay where they are.
    local may_float = label ~= "" and not CLOSING_TABLES[label:match("[^-]*$")]
    local opening = "ruled-table(%d, %s, inset => table(columns: %d, inset: inset,%s))"
    return call(opening:format(#tbl.colspecs, may_float, #tbl.colspecs, cells), label, caption)
  end,
  Div = function(div)
    local kind = div.classes[1]
    if kind == "folding" then
      if is_typst then return div.content end
      return { html("<details open><summary>Code</summary>"), div.content[1], html("</details>") }
    elseif is_typst and kind == "card" then
      return call(kind, nil, { div.content[1] }, { div.content[2] })
    elseif is_typst and kind == "answer" then
      return pandoc.Blocks({ typst(IN_PLACE) }) .. call(kind, nil, div.content)
    elseif is_typst then
      return call(kind, div.identifier, div.content)
    end
  end,
}

-- A paragraph that leads into an equation, a listing or a list stays on the same page as it.
local lead_ins = {
  Blocks = function(list)
    if not is_typst then return end
    for index = 2, #list do
      local before, first = list[index - 1], list[index].t == "Para" and list[index].content[1]
      local follows = first and first.mathtype == "DisplayMath"
        or list[index].t == "BulletList"
        or pandoc.utils.stringify(before):match(":$")
      if follows and before.t == "Para" and before.content[1].mathtype ~= "DisplayMath" then
        list[index - 1] = pandoc.Div(before, { class = "lead-in" })
      end
    end
    return list
  end,
}

return { numbering, inlines, lead_ins, blocks }
