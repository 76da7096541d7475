"use strict";

const panel = document.getElementById("panel");

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A modal dialog holds the focus, closes on Escape, and then gives the focus back.
function openPanel(title, ...content) {
  panel.querySelector("h2").textContent = title;
  panel.querySelector(".content").replaceChildren(...content);
  panel.showModal();
  panel.scrollTop = 0;
}

async function copy(text, status, field) {
  try {
    await navigator.clipboard.writeText(text);
    status.textContent = "Copied.";
  } catch {
    // Browsers keep the clipboard from a page that is served without HTTPS.
    status.textContent = "The browser blocked the clipboard. The text is selected: copy it with your keyboard.";
    if (!field) {
      field = make("textarea", {value: text, readOnly: true, rows: 20, ariaLabel: "The table"});
      openPanel("Copy this text", make("p", {}, status.textContent), field);
    }
    field.focus();
    field.select();
  }
}

// These two follow `blocks` and `Sheet.text` of tables/formats/sheet.py.
function blocks(columns, {widths, room, together}) {
  const groups = Math.ceil(columns.length / together);
  for (let count = 1; ; count++) {
    const size = count > groups ? 1 : together * Math.ceil(groups / count);
    const spans = [];
    for (let start = 0; start < columns.length; start += size) spans.push(columns.slice(start, start + size));
    if (!room || size === 1 || spans.every(span => span.reduce((sum, j) => sum + widths[j] + 2, 0) <= room)) return spans;
  }
}

function sheetText(sheet, lines, columns, isBest, marks) {
  const body = lines.flatMap(i => sheet.body[i].map(([start, cells, end, blank], k) => [
    start, cells.map((cell, j) => sheet.bold && isBest(i, j) ? sheet.bold[i][k][1][j] : cell), end, blank,
  ]));
  const grid = blocks(columns, sheet).flatMap(span => [...sheet.head, ...body, ...sheet.foot]
    .filter(([, cells, , blank]) => !span.every(j => cells[j] === blank))
    .map(([start, cells, end]) => start + span.map(j => cells[j] ?? "").join("") + end));
  const notes = Object.entries(sheet.notes).filter(([mark]) => marks.has(mark)).map(([, text]) => text);
  return [...sheet.before, ...grid, ...sheet.between, ...notes, ...sheet.after].join("\n") + "\n";
}

class ScoreTable {
  constructor(root) {
    this.root = root;
    this.table = root.querySelector("table");
    this.data = JSON.parse(root.querySelector("script").textContent);
    this.rows = [...this.table.querySelectorAll("tbody tr")];
    this.headings = [...this.table.tHead.rows[0].cells];
    this.groups = [...this.table.tBodies].map(body => {
      const lines = [...body.rows].map(row => this.rows.indexOf(row));
      return {body, lines, ...this.data.lines[lines[0]], shown: true};
    });
    this.columns = this.data.columns.map(column => ({...column, shown: true}));
    this.sorted = {column: null, direction: 0};
    this.status = make("span", {role: "status"});
    this.addControls();
    this.table.addEventListener("click", event => {
      const button = event.target.closest("td button");
      if (button) this.explain(button);
    });
  }

  addControls() {
    const choices = (title, items) => make("fieldset", {}, make("legend", {}, title), ...items.map(item => {
      const box = make("input", {type: "checkbox", checked: true});
      box.addEventListener("change", () => {
        item.shown = box.checked = box.checked || items.every(other => other === item || !other.shown);
        this.update();
      });
      return make("label", {}, box, item.name);
    }));
    const copiers = ["LaTeX", "Markdown", "CSV"].map(format => make("button", {
      onclick: () => copy(sheetText(this.data.sheets[format], ...this.view()), this.status),
    }, `Copy as ${format}`));
    const chooser = make("details", {}, make("summary", {}, "Rows and columns"),
      choices("Rows", this.groups), choices("Columns", this.columns));
    this.root.querySelector(".scroll").before(make("div", {className: "tools"}, ...copiers, this.status, chooser));
    this.headings.forEach((heading, k) => {
      heading.prepend(make("button", {title: "Sort", onclick: () => this.sort(k - 1)}, heading.firstChild));
    });
  }

  // Best first, then worst first, then the table's own order. Column -1 is the names.
  sort(column) {
    const direction = this.sorted.column === column ? {1: -1, [-1]: 0, 0: 1}[this.sorted.direction] : 1;
    this.sorted = {column, direction};
    this.update();
  }

  ordered() {
    const {column, direction} = this.sorted;
    if (!direction) return this.groups;
    return [...this.groups].sort((a, b) => {
      if (a.quoted || b.quoted) return b.quoted - a.quoted;
      if (column < 0) return direction * a.name.localeCompare(b.name, "en", {numeric: true});
      const [x, y] = [a.entries[column].merit, b.entries[column].merit];
      return x === null || y === null ? (x === null) - (y === null) : direction * (y - x);
    });
  }

  // The lines and columns that are shown, which of their entries are best, and the marks of their notes.
  view() {
    const lines = this.ordered().filter(group => group.shown).flatMap(group => group.lines);
    const columns = [...this.columns.keys()].filter(j => this.columns[j].shown);
    const merit = (i, j) => this.data.lines[i].quoted ? null : this.data.lines[i].entries[j].merit;
    const best = this.columns.map((_, j) => {
      const rivals = lines.map(i => merit(i, j)).filter(value => value !== null);
      return this.data.marksBest && rivals.length > 1 ? Math.max(...rivals) : NaN;
    });
    const marks = new Set(lines.flatMap(i => columns.map(j => this.data.lines[i].entries[j].mark)));
    return [lines, columns, (i, j) => merit(i, j) === best[j], marks];
  }

  update() {
    const [, , isBest, marks] = this.view();
    for (const group of this.ordered()) {
      group.body.hidden = !group.shown;
      this.table.append(group.body);
    }
    this.columns.forEach((column, j) => {
      this.headings[j + 1].hidden = !column.shown;
      this.rows.forEach((row, i) => {
        row.cells[j + 1].hidden = !column.shown;
        row.cells[j + 1].classList.toggle("best", isBest(i, j));
      });
    });
    this.headings.forEach((heading, k) => {
      const rises = (this.sorted.direction < 0) !== (k === 0 || this.columns[k - 1].lowestIsBest);
      heading.ariaSort = this.sorted.column === k - 1 && this.sorted.direction ? (rises ? "ascending" : "descending") : null;
    });
    for (const note of this.root.querySelectorAll("[data-mark]")) note.hidden = !marks.has(note.dataset.mark);
    this.status.textContent = "";
  }

  explain(button) {
    const cell = button.closest("td");
    const line = this.data.lines[this.rows.indexOf(cell.parentElement)];
    const {quantity, seeds} = line.entries[cell.cellIndex - 1];
    const runs = button.dataset.runs.split(" ").map(id => document.getElementById(id).content.cloneNode(true));
    const content = [];
    if (quantity) {
      const detail = cell.querySelector("small");
      const averaged = runs.length > 1 ? `, each averaged over ${runs.length} variants` : "";
      content.push(
        make("p", {className: "headline"}, make("b", {}, button.textContent), detail ? ` (${detail.textContent})` : "", `: ${quantity}`),
        make("p", {}, `It is the mean of these seeds${averaged}:`),
        make("ul", {className: "seeds"}, ...seeds.map(([seed, value]) => make("li", {}, make("small", {}, `seed ${seed}`), value))),
      );
    }
    if (cell.querySelector("sup")) content.push(make("p", {className: "warning"}, cell.querySelector("sup").title));
    button.focus();  // Safari doesn't focus a clicked button, and the dialog returns to what had the focus.
    openPanel(`${line.name} on ${this.columns[cell.cellIndex - 1].title}`, ...content, ...runs);
  }
}

for (const root of document.querySelectorAll(".table")) new ScoreTable(root);

panel.addEventListener("click", event => {
  // Only a click on the backdrop has the dialog itself as its target.
  if (event.target === panel || event.target.matches(".close")) panel.close();
  if (event.target.matches(".repeat button")) {
    const field = event.target.parentElement.querySelector("textarea");
    copy(field.value, event.target.nextElementSibling, field);
  }
});

addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details.folded:not([open])")];
  for (const each of folded) each.open = true;
  addEventListener("afterprint", () => { for (const each of folded) each.open = false; }, {once: true});
});
