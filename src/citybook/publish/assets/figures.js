// Replace each static figure with its explorer: menus, panels, and the chosen row's numbers.
(function () {
  const SEARCH_FROM = 13, MOST_LISTED = 1000, NARROWEST_PANEL = 300, TALLEST_MAP = 480, GAP = 16;
  const config = {
    font: "system-ui, sans-serif",
    view: { stroke: null },
    axis: { gridColor: "#e9ebee", labelFontSize: 11, titleFontWeight: "normal", labelOverlap: true },
    legend: { orient: "bottom", titleFontWeight: "normal", titleLimit: 260, gradientThickness: 10 },
    title: { anchor: "start", fontSize: 12 },
    range: { ramp: { scheme: "yellowgreenblue" }, heatmap: { scheme: "yellowgreenblue" } },
    mark: { color: "#0072B2" },
  };
  const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  function unpack(columns) {
    const names = Object.keys(columns);
    const cell = (name, row) => [name, columns[name].values[columns[name].codes[row]] ?? null];
    const row = (_, index) => Object.fromEntries(names.map((name) => cell(name, index)));
    return names.length ? columns[names[0]].codes.map(row) : [];
  }

  // Gives the function that shows a choice. Without autocomplete, Back restores no stale value.
  function addMenu(parent, menu, choose) {
    const box = add(parent, "div", { className: "menu" });
    const label = add(box, "label", { textContent: menu.label });
    const select = add(label, "select", { name: menu.name, autocomplete: "off" });
    const everything = menu.values.map((_, index) => index);
    let matches = everything, current = 0, search, status;
    const list = () => {
      const listed = new Set([...matches.slice(0, MOST_LISTED), current]);
      select.replaceChildren(...[...listed].map((i) => new Option(menu.names[i], menu.values[i])));
      select.value = menu.values[current];
    };
    select.onchange = () => choose(select.value);
    if (menu.values.length >= SEARCH_FROM && menu.names.some((name) => /\p{L}/u.test(name))
        || menu.values.length > 200) {
      const names = menu.names.map(folded), placeholder = "Search by name";
      search = add(box, "input", { type: "search", autocomplete: "off", placeholder });
      search.ariaLabel = `${menu.label}: search by name`;
      status = add(box, "span", { className: "status", role: "status" });
      search.oninput = () => {
        const typed = folded(search.value);
        const rank = (i) => (names[i] === typed ? 0 : names[i].startsWith(typed) ? 1 : 2);
        const found = everything.filter((i) => names[i].includes(typed));
        matches = found.length ? found.sort((a, b) => rank(a) - rank(b)) : everything;
        const several = typed && found.length > 1 ? `${found.length} match. Enter gives the next.` : "";
        status.textContent = found.length ? several : "Nothing matches.";
        typed && found.length ? choose(menu.values[matches[0]]) : list();
      };
      search.onkeydown = (event) => {
        if (event.key !== "Enter" || matches === everything) return;
        choose(menu.values[matches[(matches.indexOf(current) + 1) % matches.length]]);
      };
    }
    return (value) => {
      current = menu.values.indexOf(value);
      if (!matches.includes(current)) [matches, search.value, status.textContent] = [everything, "", ""];
      list();
    };
  }

  function sized(panel, width) {
    const aspect = panel.usermeta?.aspect;
    const title = typeof panel.title === "string" ? { text: panel.title } : panel.title;
    const titled = { ...panel, title: title?.text ? { ...title, limit: width - 12 } : undefined };
    if (aspect) {
      const across = Math.min(width - 12, TALLEST_MAP / aspect);
      return { ...titled, width: across, height: across * aspect, autosize: "pad" };
    }
    const autosize = { type: "fit-x", contains: "padding", resize: true };
    return panel.mark || panel.layer ? { ...titled, width, autosize } : panel;
  }

  async function explore(figure, spec) {
    const image = figure.querySelector("img"), picture = image.closest("a, button") ?? image;
    const holder = Object.assign(document.createElement("div"), { className: "interactive" });
    Object.assign(holder, { role: "group", ariaLabel: image.alt });
    picture.before(holder);
    const menus = add(holder, "div", { className: "menus" }), body = add(holder, "div");
    const panels = add(body, "div", { className: "panels" });
    const readout = add(body, "dl", { className: "readout", ariaLive: "polite" });
    const rows = unpack(spec.rows);
    const state = Object.fromEntries(spec.menus.map((menu) => [menu.name, menu.start]));
    const keys = Object.keys(state).filter((name) => name in spec.rows);
    const nameOf = (menu) => menu.names[menu.values.indexOf(state[menu.name])];
    const signals = () => spec.menus.flatMap((menu) => [
      { name: `chosen_${menu.name}`, value: state[menu.name] },
      { name: `name_${menu.name}`, value: nameOf(menu) },
    ]);
    const shows = spec.menus.map((menu) => addMenu(menus, menu, (value) => {
      state[menu.name] = value;
      update();
      readout.scrollIntoView({ block: "nearest", behavior: "instant" });
    }));
    let views = [], drawnWidth;

    function update() {
      spec.menus.forEach((menu, index) => shows[index](state[menu.name]));
      for (const view of views) {
        for (const { name, value } of signals()) view.signal(name, value);
        view.runAsync();
      }
      readout.hidden = !spec.readout.length;
      readout.replaceChildren();
      add(readout, "div", { className: "choice", textContent: spec.menus.map(nameOf).join(" · ") });
      const row = rows.findIndex((one) => keys.every((name) => String(one[name]) === state[name]));
      if (row < 0) return add(readout, "div", { textContent: spec.absent });
      for (const { heading, values, codes } of spec.readout) {
        const entry = add(readout, "div");
        add(entry, "dt", { textContent: heading });
        add(entry, "dd", { textContent: values[codes[row]] });
      }
    }

    function pick(_, item) {
      const found = spec.menus.filter((menu) => menu.values.includes(String(item?.datum?.[menu.name])));
      for (const menu of found) state[menu.name] = String(item.datum[menu.name]);
      if (found.length) update();
    }

    // Outlines, labels and bands lie over the marks that can be chosen, and must not hide them.
    function letClicksThrough(cell) {
      for (const mark of cell.querySelectorAll(".role-mark > *")) {
        const datum = mark.__data__?.datum ?? {};
        const isOneRow = !["line", "area"].includes(mark.__data__?.mark?.marktype);
        const choosable = isOneRow && spec.menus.some((menu) => menu.name in datum);
        if (spec.menus.length) mark.classList.add(choosable ? "choosable" : "inert");
      }
    }

    async function draw() {
      if (panels.clientWidth === drawnWidth) return;
      drawnWidth = panels.clientWidth;
      const across = Math.min(spec.panels.length, drawnWidth >= 2 * NARROWEST_PANEL + GAP ? 2 : 1);
      views.forEach((view) => view.finalize());
      views = [];
      panels.replaceChildren();
      const drawn = spec.panels.map(async (panel, index) => {
        const alone = across === 1 || (index % 2 === 0 && index === spec.panels.length - 1);
        const width = Math.floor(alone ? drawnWidth : (drawnWidth - GAP) / 2);
        const cell = add(panels, "div");
        cell.style.width = `${width}px`;
        const own = structuredClone(sized(panel, width));
        own.params = [...signals(), ...(own.params ?? [])];
        own.datasets = { ...own.datasets, rows: structuredClone(rows) };
        delete own.config?.view;
        new MutationObserver(() => letClicksThrough(cell)).observe(cell, { childList: true, subtree: true });
        const { view } = await vegaEmbed(cell, own, { actions: false, config, renderer: "svg" });
        return view.addEventListener("click", pick);
      });
      views = await Promise.all(drawn);
      update();
    }

    try {
      await draw();
    } catch (error) {
      holder.remove();
      throw error;
    }
    picture.style.display = "none";
    holder.classList.add("ready");
    new ResizeObserver(() => requestAnimationFrame(draw)).observe(panels);
  }

  for (const element of document.querySelectorAll("script[data-figure]")) {
    explore(document.getElementById(element.dataset.figure), JSON.parse(element.textContent));
  }
})();
