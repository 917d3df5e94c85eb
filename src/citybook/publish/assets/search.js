// Lists the sections that hold every word of the query, best first. searchindex.js calls it.
function search(sections) {
  // One character for one, so that a place in the folded text is the same place in the text.
  const fold = (text) => text.replace(/[^\0-\x7f]/g, (c) => c.normalize("NFD")[0].toLowerCase()[0]).toLowerCase();
  const query = new URLSearchParams(location.search).get("q") ?? "";
  const words = fold(query).match(/[\p{L}\p{N}]+/gu) ?? [];
  const stems = words.map((word) => word.replace(/(?<=.{4})(ing|ed|es|s)$/, ""));
  const pattern = (stem) => new RegExp(`(?<![\\p{L}\\p{N}])(?:${stem})[\\p{L}\\p{N}]*`, "gu");
  const count = (text, stem) => text.match(pattern(stem))?.length ?? 0;
  const phrase = new RegExp(stems.join("\\p{L}*[^\\p{L}]+"), "u");

  function score(section) {
    const [title, text] = [fold(section.title), fold(section.text)];
    const each = stems.map((stem) => 3 * count(title, stem) + Math.log1p(count(text, stem)));
    if (!each.length || each.includes(0)) return 0;
    return each.reduce((a, b) => a + b) + 3 * phrase.test(text) + 9 * (title === fold(query.trim()));
  }

  function excerpt({ text }) {
    const any = pattern(stems.join("|"));
    const at = [phrase, any].map((one) => fold(text).search(one)).find((place) => place >= 0) ?? 0;
    const start = text.lastIndexOf(" ", at - 80) + 1;
    const end = (text + " ").indexOf(" ", Math.min(at + 160, text.length));
    const shown = (start ? "… " : "") + text.slice(start, end) + (end < text.length ? " …" : "");
    const paragraph = element("p");
    let done = 0;
    for (const { 0: word, index } of fold(shown).matchAll(any)) {
      paragraph.append(shown.slice(done, index), element("mark", shown.slice(index, (done = index + word.length))));
    }
    paragraph.append(shown.slice(done));
    return paragraph;
  }

  function element(tag, ...content) {
    const made = document.createElement(tag);
    made.append(...content);
    return made;
  }

  function result(section) {
    const link = Object.assign(element("a", section.title), { href: section.link });
    const page = section.page === section.title ? "" : section.page;
    return element("li", link, " ", element("small", page), excerpt(section));
  }

  addEventListener("DOMContentLoaded", () => {
    for (const field of document.querySelectorAll("input[name=q]")) field.value = query;
    if (!query.trim()) return;
    const scored = sections.map((section) => [score(section), section]).filter(([points]) => points);
    const found = scored.sort(([a], [b]) => b - a).map(([, section]) => result(section));
    const number = found.length === 1 ? "One section has" : `${found.length || "No"} sections have`;
    document.getElementById("search-results").append(element("p", `${number} “${query}”.`), element("ol", ...found));
  });
}
