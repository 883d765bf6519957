// The view of one query, and the choice of view by the address: #overview, #queries=poor+fit, #find=A-1, #query=A-17.

async function unpack(id) {
  const packed = document.querySelectorAll("script[type='application/gzip']")[blockOf.get(id)].textContent;
  const bytes = new Blob([Uint8Array.from(atob(packed), letter => letter.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** With enough digits to show on which side of the limit the score lies. */
function apart(score, limit) {
  const side = value => Math.sign(value - (limit ?? Infinity));
  return number(score, [4, 5, 6, 8, 10].find(digits => side(+score.toPrecision(digits)) === side(score)) ?? 4);
}
const signed = (value, error) => [value === null ? "no estimate" : (value > 0 ? "+" : "") + number(value, 3),
  error > 1e-6 * Math.abs(value) && h("span", {class: "small"}, ` ± ${number(error, 2)}`)];
const key = (score, ...more) => h("p", {class: "small key"},
  h("span", {class: "lowers"}, `Lowers ${score}`), h("span", {class: "raises"}, `Raises ${score}`), more);

function waterfall(own, steps, score) {
  const form = index.forms[own.Form], limit = index.cutoff, isOwnEnd = form.end === "ModelPrediction";
  const gap = {Label: "Missed by the surrogate", Effect: own.ModelPrediction - steps.reduce((sum, s) => sum + s.Effect, own.Start)};
  const all = isOwnEnd ? steps : [...steps, gap], totals = [own.Start];
  for (const step of all) totals.push(totals.at(-1) + step.Effect);
  const reach = [...totals, limit ?? own.Start], low = Math.min(...reach), span = Math.max(...reach) - low || 1;
  const at = value => 2 + 96 * (value - low) / span;
  const mark = (kind, from, to = from) => h("i", {class: kind, style: `left:${at(Math.min(from, to))}%;width:${Math.abs(at(to) - at(from))}%`});
  const row = (kind, label, marks, figure) => h("tr", {class: kind}, h("th", {scope: "row"}, h("bdi", {}, label)),
    h("td", {class: "track"}, limit !== null && mark("cutoff", limit), marks), h("td", {class: "n"}, figure));
  const colour = step => step === gap || !step.Effect ? "" : step.Effect > 0 ? "raises" : "lowers";
  return h("div", {class: "whole"}, h("h3", {}, "From the baseline to the score"),
    h("p", {class: "small"}, `The baseline is ${form.start}. Each step is the ${form.name}.`),
    h("table", {class: "waterfall"}, h("tbody", {},
      row("end", "Baseline", mark("point", own.Start), number(own.Start)),
      all.map((step, place) => row("", step.Label, [mark("joint", totals[place]), mark(`step ${colour(step)}`, totals[place], totals[place + 1])],
        signed(step.Effect, step.StdErr))),
      row("end", "Score", [mark("joint", own.ModelPrediction), mark("point", own.ModelPrediction)], apart(own.ModelPrediction, limit)))),
    key(score, limit !== null && h("span", {class: "cutoff"}, `Adverse ${index.rule}`)));
}

function ways(title, note, tag, items) {
  return h("div", {class: "whole"}, h("h3", {}, title), h("p", {class: "small"}, note),
    h(tag, {class: "ways"}, items.map(([text, figure]) => h("li", {}, h("div", {}, h("bdi", {}, text), h("span", {}, figure))))));
}

function reasons(rows, {Direction, Note}) {
  const note = rows.length ? `What pushes the score ${Direction}, the largest first. ${Note ?? ""}` : Note ?? `No input clearly pushes the score ${Direction}.`;
  const code = row => row.Code && row.Code !== row.Variable ? `Code ${row.Code}. ` : "";
  const detail = row => code(row) + (row.Text.startsWith(row.Variable) ? "" : row.QueryValue.includes("=") ? row.QueryValue : `${row.Variable} = ${row.QueryValue}`);
  return ways("Reasons", note, "ol", rows.map(row => [[row.Text, h("div", {class: "small"}, detail(row))], signed(row.Effect)]));
}

function suggestions(rows) {
  const name = input => Object.hasOwn(index.wording, input) && index.wording[input] ? `${index.wording[input]} (${input})` : input;
  const change = (row, n) => row["Variable" + n] && h("div", {}, `${name(row["Variable" + n])}: from ${row["QueryValue" + n]} to `, h("b", {}, row["Value" + n]));
  const [{Side, Goal, Variable, Text}] = rows;
  const note = `The goal is a score ${Side} ${+Goal.toPrecision(8)}. ${rows.length > 1 ? "Each of these reaches it; the first is the smallest." : Variable ? "" : Text}`;
  return ways("Reaching the Goal", note, "ul", rows.filter(row => row.Variable).map(row => [[change(row, ""), change(row, "2")], `scores ${apart(row.NewPrediction, Goal)}`]));
}

function caseView(own, {tables, pictures}) {
  const isOwn = row => row.QueryID === own.QueryID && row.Target === own.Target, score = index.scores[own.Target];
  const rows = name => tables[name] ? rowsOf(tables[name]).filter(isOwn) : [];
  const shown = kind => pictures.filter(picture => isOwn(picture) && picture[kind]).map(picture => picture[kind]);
  const detail = (name, title, note, [first] = rows(name)) => first && table({title, note, total: first.Terms, first: 60,
    columns: tables[name].columns.filter(c => !["QueryID", "Target", "Flags", "Terms"].includes(c.name))}, rows(name));
  const figures = [[score, apart(own.ModelPrediction, index.cutoff)], ["Decision", own.Decision], ["Surrogate's R-square", number(own.RSquare, 2)]];
  const word = ([text, raises, shade]) => shade ? h("mark", {class: raises ? "raises" : "lowers", style: `--shade:${shade}`}, text) : text;
  const goals = rows("suggestions"), steps = rows("steps");
  return h("article", {},
    h("dl", {class: "figures"}, figures.map(([name, value]) => value && h("div", value === "adverse" ? {class: "failed"} : {}, h("dt", {}, name), h("dd", {}, value)))),
    rows("remarks").map(row => h("p", {class: `remarks ${row.Kind}`}, row.Text)),
    h("div", {class: "halves"}, rows("reason_gaps").map(gap => reasons(rows("reasons"), gap)), goals.length > 0 && suggestions(goals)),
    shown("words").map(words => [h("h3", {}, "Words by Effect"), h("p", {class: "text", dir: "auto"}, words.map(word))]),
    shown("image").map(image => [h("h3", {}, "Regions by Effect"), h("img", {class: "regions", ...image})]),
    steps.length > 0 && waterfall(own, steps, score),
    h("div", {class: "halves"}, shown("chart").map(chart => h("img", {class: "chart", ...chart}))),
    own.ExplainerPrediction !== null && h("details", {}, h("summary", {}, "The surrogate's tables"),
      detail("parameter_estimates", "Parameter Estimates",
        `A centered contribution is the ${index.contributions}.${own.Form === 1 && index.forms[0].start !== index.forms[1].start ? " Its baseline is not that of the steps above." : ""}`), detail("explainer_fidelity", "Explainer Fidelity")));
}

async function queryView(id) {
  const heading = h("h2", {}, "Query ", h("bdi", {}, id)), problem = text => h("article", {}, h("p", {class: "remarks failed"}, text));
  if (!blockOf.has(id)) return [heading, problem(`This page has no such query. ${document.getElementById("partial")?.textContent ?? ""}`)];
  const block = await unpack(id), rows = name => block.tables[name] ? rowsOf(block.tables[name]).filter(row => row.QueryID === id) : [];
  return [heading, ...rows("cases").map(own => caseView(own, block)), ...rows("rejected_rows").map(row => problem(`Rejected, so it has no explanation: ${row.Cause}`))];
}

const views = [...document.querySelectorAll("main > section")], title = document.title;
let listed = null;  // what the list was last drawn for, so that going back finds it as it was left

async function show(event) {
  const address = location.hash, start = blockOf.size === 1 && !document.querySelector(".verdict.failed") ? ["query", ...blockOf.keys()] : ["", ""];
  const [[name, argument] = start] = new URLSearchParams(address.slice(1));
  const view = views.find(section => section.id === (name === "find" ? "queries" : name)) ?? views[0];
  if (view.id === "query") {
    const parts = await queryView(argument);
    if (address !== location.hash) return;
    view.replaceChildren(...parts);
  } else if (view.id === "queries" && listed !== address) {
    view.lastElementChild.replaceChildren(table(index.list, undefined, {[name === "find" ? "find" : "choice"]: argument}));
    listed = address;
  }
  views.forEach(section => section.hidden = section !== view);
  document.querySelectorAll("nav a").forEach(tab => tab.ariaCurrent = tab.hash === `#${view.id}` ? "page" : null);
  document.title = view.id === "query" ? `Query ${argument}` : title;
  Object.assign(document.body.dataset, {view: view.id, address});
  if (event) Object.assign(view.querySelector("h2"), {tabIndex: -1}).focus({preventScroll: true});
  scrollTo(0, Math.min(scrollY, document.querySelector("header").offsetHeight));
}

document.querySelector("form")?.addEventListener("submit", event => {
  event.preventDefault();
  const typed = event.target[0].value, wanted = typed.trim().toLowerCase();
  const like = blockOf.has(typed) ? [typed] : [...blockOf.keys()].filter(id => id.toLowerCase().includes(wanted));
  const same = like.filter(id => id.trim().toLowerCase() === wanted);
  // Part of an id lists its matches and opens none: the one meant may be missing from the page.
  location.hash = same.length === 1 || !like.length ? link("query", same[0] ?? typed) : link("find", typed);
});
addEventListener("hashchange", show);
if (views.length) show();
