// The gallery. Its state lives in the page's address, so that Back, a reload and a link all bring it back.
// Users' text only ever enters the page as text nodes.

const PAGE_SIZE = 24;
const find = (selector) => document.querySelector(selector);
const [form, dialog] = [find("form"), find("dialog")];
const thousands = (number) => number.toLocaleString("en");

// A column holds each distinct value once, so a test is made once for each value and not for each question.
class Column {
  constructor({ values, codes }) {
    let next = 0;
    this.values = values;
    this.places = Uint32Array.from(codes, (code) => (code ? code - 1 : next++));
  }

  at(row) {
    return this.values[this.places[row]];
  }

  rowsWhere(test, values = this.values) {
    const passes = values.map(test);
    return (row) => passes[this.places[row]];
  }

  rowsWith(word) {
    this.folded ??= this.values.map((value) => fold([value].flat().join("\n")));
    return this.rowsWhere((text) => text.includes(word), this.folded);
  }
}

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, place) => binary.charCodeAt(place));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const content = await new Response(stream).json();
  for (const part of [content, ...content.answers, ...content.filters, ...content.orders, ...content.details]) {
    for (const [name, value] of Object.entries(part)) if (value.codes) part[name] = new Column(value);
  }
  return content;
}

// Case, accents and the shape of an apostrophe do not count.
function fold(text) {
  return text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replaceAll("\u2019", "'").normalize();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const own = (text) => element("bdi", {}, text);
const line = (className, ...children) => element("p", { className }, ...children);
const state = () => new URLSearchParams(location.hash.slice(1));

function addMenus() {
  const addMenu = (name, label, options) => {
    const menu = element("select", { name, ariaLabel: label });
    for (const option of options) menu.add(option);
    form.append(element("label", {}, label, menu));
  };
  for (const { name, label, tags } of data.filters) {
    const counts = new Map();
    for (const place of tags.places) for (const tag of tags.values[place]) counts.set(tag, (counts.get(tag) ?? 0) + 1);
    const options = [...counts].sort((a, b) => b[1] - a[1]).map(([tag, n]) => new Option(`${tag} (${thousands(n)})`, tag));
    if (options.length && tags.values.length > 1) addMenu(name, label, [new Option("all", ""), ...options]);
  }
  addMenu("order", "Order", data.orders.map(({ label }, place) => new Option(label, place || "")));
}

function ordered(order) {
  order.rows ??= Array.from({ length: data.count }, (_, row) => row).sort((a, b) => order.key.at(a) - order.key.at(b));
  return order.rows;
}

function matching(wanted) {
  const searched = [data.id, data.image, data.question, data.choices, data.right, ...data.answers.map((a) => a.text)];
  let rows = ordered(data.orders[Number(wanted.get("order"))] ?? data.orders[0]);
  for (const { name, tags } of data.filters) {
    const tag = wanted.get(name);
    if (tag) rows = rows.filter(tags.rowsWhere((all) => all.includes(tag)));
  }
  if (wanted.has("id")) rows = rows.filter((row) => data.id.at(row) === wanted.get("id"));
  for (const word of new Set(fold(wanted.get("search") ?? "").match(/\S+/g))) {
    const tests = searched.map((column) => column.rowsWith(word));
    rows = rows.filter((row) => tests.some((test) => test(row)));
  }
  return rows;
}

function answerLine({ name, text, score, confidence }, row) {
  const earned = score.at(row);
  const [style, mark] = earned === 1 ? ["right", "✓"] : earned ? ["partly", "◐"] : ["wrong", "✗"];
  const remarks = [
    confidence && text.at(row) && `${(100 * confidence.at(row)).toFixed(1)}% sure`,
    style === "partly" && `scores ${earned}`,
  ].filter(Boolean);
  const given = element("span", { className: style }, `${mark} `, text.at(row) ? own(text.at(row)) : "no answer");
  return line("given", own(name), ": ", given, " ", remarks.length && element("small", {}, `(${remarks.join(", ")})`));
}

function card(row, isEnlarged) {
  const [image, photo] = [data.image.at(row), data.photos[data.image.places[row]]];
  const picture = photo && element("img", { src: `data:image/webp;base64,${photo}`, alt: image });
  const enlarge = () => {
    dialog.querySelector("div").replaceChildren(card(row, true));
    dialog.showModal();
  };
  const listed = (texts, between) => texts.flatMap((text) => [between, own(text)]).slice(1);
  const button = { className: "enlarge", ariaLabel: "Enlarge", onclick: enlarge };
  return element(
    "article",
    {},
    isEnlarged ? picture : element("button", button, picture || (image ? "Photo not included · Enlarge" : "Enlarge")),
    element("p", { className: "question", dir: "auto" }, data.question.at(row)),
    line("truth", "Right answer: ", ...listed(data.right.at(row), ", ")),
    ...data.answers.map((answers) => answerLine(answers, row)),
    data.choices.at(row)?.length && line("note", "Choices: ", ...listed(data.choices.at(row), " · ")),
    ...data.details.map(({ label, text }) => text.at(row) && line("note", `${label}: `, own(text.at(row)))),
    line("note source", "Id ", own(data.id.at(row)), image && " · ", image && own(image)),
  );
}

function show(wanted) {
  const rows = matching(wanted);
  const pages = Math.max(1, Math.ceil(rows.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, parseInt(wanted.get("page")) || 1));
  const all = `${thousands(data.count)} question${data.count === 1 ? "" : "s"}.`;
  find("output").value = rows.length === data.count ? all : `${thousands(rows.length)} of ${all}`;
  find("#clear").hidden = rows.length === data.count;
  find("#cards").replaceChildren(...rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map((row) => card(row)));
  find("nav").hidden = pages === 1;
  find("nav span").textContent = `Page ${thousands(page)} of ${thousands(pages)}`;
  for (const [button, target] of [[find("#previous"), page - 1], [find("#next"), page + 1]]) {
    button.disabled = target < 1 || target > pages;
    button.onclick = () => go(new URLSearchParams({ ...Object.fromEntries(wanted), page: target }));
  }
}

function restore() {
  const wanted = state();
  for (const control of form.elements) control.value = wanted.get(control.name) ?? "";
  dialog.close();
  show(wanted);
}

function go(wanted) {
  history.pushState(null, "", `#${wanted}`);
  restore();
  find("#gallery").scrollIntoView();
}

const data = await unpack(find("#questions").textContent);
addMenus();
restore();
if (location.hash) find("#gallery").scrollIntoView();

addEventListener("popstate", restore);
form.onsubmit = (event) => event.preventDefault();
form.oninput = () => {
  const wanted = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  show(wanted);
  history.replaceState(null, "", `#${wanted}`);
};
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    go(link.hash.slice(1));
  };
}
dialog.onclick = ({ target }) => {
  if (target === dialog || target.id === "close") dialog.close();
};
