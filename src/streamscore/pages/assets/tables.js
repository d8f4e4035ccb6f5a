// Tables that sort, and if they are long can be searched and saved. Lines past those that the
// document shows come as JSON.
{
  const LINES_SHOWN = Number(document.documentElement.dataset.linesShown);
  const LINES_PRINTED = 5000; // Over 100 sheets. Any more are printed only if they are shown.
  const LINES_WORTH_TOOLS = 15;
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;

  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const figureIn = (text) => parseFloat(text.replaceAll(",", "").replace("<", "").replace("inf", "Infinity"));

  class Table {
    constructor(box) {
      this.box = box;
      this.body = box.querySelector("tbody");
      this.headings = [...box.querySelectorAll("thead th")];
      this.isText = this.headings.map((th, column) => column === 0 || th.classList.contains("text"));
      this.column = null;
      this.direction = 1;
      this.query = "";
      this.shown = LINES_SHOWN;

      const rest = JSON.parse(box.querySelector("script")?.textContent ?? "[]");
      const textsOf = (row) => [...row.cells].map((cell) => cell.textContent);
      this.lines = [
        ...[...this.body.rows].map((row) => ({ row, texts: textsOf(row) })),
        ...rest.map((texts) => ({ texts })),
      ];
      this.ordered = this.lines;

      this.headings.forEach((th, column) => th.addEventListener("click", () => this.sortBy(column)));
      if (this.lines.length > LINES_WORTH_TOOLS) this.addTools();
    }

    addTools() {
      const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search", autocomplete: "off" });
      search.addEventListener("input", () => {
        this.query = search.value.toLowerCase();
        this.show();
      });
      this.count = element("span");
      this.more = element("button", { textContent: "Show more" });
      this.more.addEventListener("click", () => {
        this.shown += LINES_SHOWN;
        this.show();
      });
      const save = element("button", { textContent: "Save as CSV" });
      save.addEventListener("click", () => this.save());
      const tools = element("div", { className: "tools" });
      tools.append(this.count, this.more, search, save);
      this.box.querySelector(".scroll").before(tools);
      this.showCount(this.lines.length);
      if (this.lines.length > LINES_SHOWN) {
        addEventListener("beforeprint", () => this.show(Math.max(this.shown, LINES_PRINTED)));
        addEventListener("afterprint", () => this.show());
      }
    }

    // Rising, then falling, then back to the page's own order. What is undefined comes last.
    sortBy(column) {
      const isAgain = column === this.column;
      this.column = isAgain && this.direction < 0 ? null : column;
      this.direction = isAgain ? -this.direction : 1;
      this.ordered = this.column === null ? this.lines : this.sorted();
      this.headings.forEach((th) => th.removeAttribute("aria-sort"));
      this.headings[this.column]?.setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
      this.show();
    }

    sorted() {
      const { column, direction } = this;
      if (this.isText[column]) {
        return [...this.lines].sort((a, b) => direction * byName(a.texts[column], b.texts[column]));
      }
      return this.lines
        .map((line) => ({ line, value: figureIn(line.texts[column]) }))
        .sort((a, b) => isNaN(a.value) - isNaN(b.value) || direction * (a.value - b.value) || 0)
        .map(({ line }) => line);
    }

    matching() {
      const matches = (text, column) => this.isText[column] && text.toLowerCase().includes(this.query);
      return this.query ? this.ordered.filter((line) => line.texts.some(matches)) : this.ordered;
    }

    show(most = this.shown) {
      const lines = this.matching();
      const rows = document.createDocumentFragment();
      for (const line of lines.slice(0, most)) rows.append((line.row ??= this.rowOf(line.texts)));
      this.body.replaceChildren(rows);
      if (this.count) this.showCount(lines.length, most);
    }

    showCount(matches, most = this.shown) {
      const [shown, all] = [Math.min(matches, most), this.lines.length].map((n) => n.toLocaleString("en"));
      this.count.textContent = shown === all ? `${all} lines` : `${shown} of ${all} lines`;
      this.more.hidden = matches <= this.shown;
    }

    rowOf([name, ...cells]) {
      const row = element("tr");
      row.appendChild(element("th", { scope: "row" })).append(element("div", { textContent: name }));
      cells.forEach((text, index) => {
        const isText = this.isText[index + 1];
        const [value, interval] = isText ? [text] : text.split("\n");
        const cell = row.appendChild(element("td", { textContent: value, className: isText ? "text" : "" }));
        if (interval) cell.append("\n", element("small", { textContent: interval }));
      });
      return row;
    }

    // Each interval gets two columns of its own.
    save() {
      const lines = this.matching();
      const hasInterval = this.isText.map((isText, column) => !isText && lines.some((line) => line.texts[column].includes("\n")));
      // A spreadsheet would run a name that starts like a formula.
      const quoted = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
      const header = this.headings.flatMap(({ textContent: title }, column) =>
        (hasInterval[column] ? [title, `${title} lower`, `${title} upper`] : [title]).map(quoted));
      const fields = (text, column) => {
        if (this.isText[column]) return [quoted(text)];
        const figures = text.split(/\n| to /).map(figureIn);
        return (hasInterval[column] ? [0, 1, 2] : [0]).map((at) => (isNaN(figures[at]) ? "" : figures[at]));
      };
      const csv = [header, ...lines.map((line) => line.texts.flatMap(fields))].join("\r\n");
      const href = URL.createObjectURL(new Blob(["\ufeff", csv, "\r\n"], { type: "text/csv" }));
      element("a", { href, download: "table.csv" }).click();
    }
  }

  document.querySelectorAll(".table").forEach((box) => new Table(box));
}
