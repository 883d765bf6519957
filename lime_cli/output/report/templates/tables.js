// Every table of a page. Text reaches the page only as text nodes, so none of it can become markup.

/** An element. Children that are false, null or undefined are left out. */
function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter(child => child || child === 0));
  return element;
}

/** As on the console: significant digits, all of a whole part, and an exponent only for the very small or large. */
function number(value, digits = 4) {
  if (value === null) return "";
  const size = Math.abs(value), decimals = Number.isInteger(value) ? 0 : digits - 1 - Math.floor(Math.log10(size));
  const isPlain = !size || (size >= 1e-4 && size < 1e12);
  return (isPlain ? value.toFixed(Math.max(0, decimals)) : value.toExponential(digits - 1)).replaceAll("-", "−");
}
const count = value => value.toLocaleString("en");
const share = value => value === null ? "" : value > 0 && value < 0.0005 ? "<0.1%" : `${(100 * value).toFixed(1)}%`;
const link = (view, argument) => `#${new URLSearchParams([[view, argument]])}`;

function rowsOf({columns}) {
  return columns[0].cells.map((_, place) => Object.fromEntries(columns.map(c => [c.name, c.cells[place]])));
}

const index = JSON.parse(document.getElementById("index")?.textContent ?? "null");
const blockOf = new Map(index?.list.columns[0].cells.map((id, place) => [id, index.blocks[place]]));

function cell({name, kind}, value) {
  if (kind !== "text") return h("td", {class: "n"}, kind === "share" ? share(value) : number(value));
  const href = name === "QueryID" && blockOf.has(value) ? link("query", value)
    : name === "Remark" && index?.list.choices.includes(value) && link("queries", value);
  const text = h("bdi", name === "Decision" && value === "adverse" ? {class: "tag failed"} : {}, value);
  return h("td", value.length > 24 ? {class: "long"} : {}, href ? h("a", {href}, text) : text);
}

/** Sorted by its headings and, when long, filtered and shown in part. Empty columns are left out. */
function table(grid, rows = rowsOf(grid), {find = "", choice = ""} = {}) {
  const columns = grid.columns.filter(c => rows.some(row => row[c.name] !== "" && row[c.name] !== null));
  const texts = columns.filter(c => c.kind === "text"), first = grid.first ?? 25, total = grid.total ?? rows.length;
  const body = h("tbody", {}), status = h("span", {role: "status"});
  const more = h("button", {onclick: () => draw(body.rows.length + 100)}, "Show more");
  const box = h("input", {type: "search", value: find, placeholder: "Filter", "aria-label": `Filter ${grid.title}`, oninput: () => draw()});
  const menu = h("select", {"aria-label": "Show only", onchange: () => draw()},
    h("option", {value: ""}, "All"), (grid.choices ?? []).map(name => h("option", {value: name}, name)));
  menu.value = choice;
  const heads = columns.map(c => h("th", {scope: "col", class: c.kind === "text" ? "" : "n"},
    h("button", {onclick: event => sort(c, event.currentTarget.parentNode)}, c.heading)));

  function sort({name, kind}, head) {
    const sign = head.ariaSort === "ascending" || (!head.ariaSort && kind !== "text") ? -1 : 1;
    const order = kind === "text" ? new Intl.Collator("en", {numeric: true}).compare : (a, b) => a - b;
    const isBlank = row => row[name] === null || row[name] === "";
    rows = [...rows].sort((a, b) => isBlank(a) - isBlank(b) || sign * order(a[name], b[name]));
    heads.forEach(other => other.ariaSort = other !== head ? null : sign > 0 ? "ascending" : "descending");
    draw(body.rows.length);
  }

  function draw(most = first) {
    const wanted = box.value.trim().toLowerCase();
    const has = (row, test) => texts.some(c => test(row[c.name]));
    const found = rows.filter(row => (!wanted || has(row, text => text.toLowerCase().includes(wanted)))
      && (!menu.value || has(row, text => text === menu.value || text.split("; ").includes(menu.value))));
    const shown = found.slice(0, found.length <= most + 2 ? Infinity : most);
    body.replaceChildren(...shown.map(row => h("tr", {}, columns.map(c => cell(c, row[c.name])))));
    more.hidden = shown.length === found.length;
    status.textContent = (shown.length < rows.length ? `${count(shown.length)} of ${count(found.length)} shown.` : "")
      + (found.length < rows.length ? ` The filter hides ${count(rows.length - found.length)}.` : "")
      + (rows.length < total ? ` The run's tables have ${count(total - rows.length)} more.` : "");
  }

  draw();
  return h("div", {class: "grid"},
    h("div", {class: "bar"}, h("h3", {}, grid.title), grid.choices?.length > 0 && menu, (rows.length > 25 || find) && box),
    grid.note && h("p", {class: "small"}, grid.note),
    h("div", {class: "scroll"}, h("table", {"aria-label": grid.title}, h("thead", {}, h("tr", {}, heads)), body)),
    h("p", {class: "small more"}, status, more));
}

for (const place of document.querySelectorAll(".grid")) place.replaceWith(table(JSON.parse(place.textContent)));
