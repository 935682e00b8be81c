// The side panel, its overview, and the tables that jump to a step.

const MOST_TABLE_ROWS = 150;

function endsSection(app, title, ends, total) {
  const link = ({ name, node, type, likely }) =>
    nodeLink(name, likely ? "" : "less likely", app.restate(type), node >= 0 ? () => app.goTo(node, "graph") : null);
  const shown = Math.max(ends.filter((end) => end.likely).length, 3);
  const rest = ends.slice(shown);
  const more = `${number(total - shown)} more${total > ends.length ? `, of which the first ${rest.length}` : ""}`;
  const others = rest.length > 0 && html("details", {}, html("summary", {}, more), rest.map(link));
  return total > 0 && section(title, ends.slice(0, shown).map(link), others);
}

function overviewPage(app) {
  const { overview } = app;
  const figures = { nodes: number(overview.nodes), parameters: number(overview.parameters), weights: overview.bytes };
  const ops = Object.entries(overview.ops);
  const opRow = ([op, count]) =>
    button([html("span", {}, op), html("small", {}, number(count))], () => app.searchFor(`/^${op.replace(/\W/g, "\\$&")}$/`), {
      class: `wb-op ${op in overview.cannotRun ? "wb-bad" : ""}`,
      style: `--share: ${(count / ops[0][1]) * 100}%`,
    });
  const refused = Object.keys(overview.cannotRun);
  const cannotRun = [...new Set(Object.values(overview.cannotRun))].map((why) =>
    html("p", { class: "wb-prose" }, refused.filter((op) => overview.cannotRun[op] === why).join(", "), html("small", {}, `: ${why}`)),
  );
  const verdict = overview.blocking.length
    ? html("p", { class: "wb-problem" }, `The outputs need ${overview.blocking.join(", ")}.`)
    : html("p", { class: "wb-hint" }, refused.length ? "The outputs need none of these." : "None.");
  const signature = (key) => html("div", {}, key, key === overview.signature && html("small", {}, " (shown)"));
  return [
    html("h2", {}, overview.source),
    html("div", { class: "wb-figures wb-large" }, Object.entries(figures).map(([name, text]) => html("span", {}, text, html("small", {}, name)))),
    overview.problems.map((text) => html("p", { class: "wb-problem" }, text)),
    endsSection(app, "Inputs", overview.inputs, overview.totals.inputs),
    endsSection(app, "Outputs", overview.outputs, overview.totals.outputs),
    overview.signatures.length > 1 && section("Signatures", overview.signatures.map(signature)),
    overview.call && section("To run it", codeBlock(overview.call)),
    section("Ops that cannot run", cannotRun, verdict),
    section(overview.functions ? `Ops, with those of ${number(overview.functions)} functions` : "Ops", ops.slice(0, 300).map(opRow)),
  ];
}

/** A click on a heading sorts by that column, and a click on a row goes to its step. */
function stepTable(app, table) {
  const keyOf = (cell) => (Array.isArray(cell) ? cell[1] : cell);
  const element = html("table", { class: "wb-table" });
  const render = () => {
    const isNumeric = table.rows[0][1].map(Array.isArray);
    const heading = (text, column) => {
      const order = table.sorted === column ? (table.descending ? "descending" : "ascending") : null;
      return html("th", { class: isNumeric[column] && "wb-number", "aria-sort": order }, button(text, () => sort(column, isNumeric[column])));
    };
    const cell = (value) =>
      Array.isArray(value) ? html("td", { class: "wb-number" }, value[0]) : html("td", { title: value }, html("bdi", {}, value));
    const row = ([step, cells]) => {
      const onkeydown = (event) => event.key === "Enter" && app.jump(step);
      return html("tr", { "data-step": step, tabindex: 0, "aria-selected": String(step === app.step), onclick: () => app.jump(step), onkeydown }, cells.map(cell));
    };
    const cut = table.rows.length > MOST_TABLE_ROWS && html("caption", {}, `The first ${MOST_TABLE_ROWS} of ${number(table.rows.length)}`);
    refill(element, cut, html("thead", {}, html("tr", {}, table.columns.map(heading))), html("tbody", {}, table.rows.slice(0, MOST_TABLE_ROWS).map(row)));
  };
  const sort = (column, largestFirst) => {
    table.descending = table.sorted === column ? !table.descending : largestFirst;
    table.sorted = column;
    table.rows.sort(([, a], [, b]) => {
      const [left, right] = [keyOf(a[column]), keyOf(b[column])];
      return (left < right ? -1 : Number(left > right)) * (table.descending ? -1 : 1);
    });
    render();
  };
  render();
  return section(table.title, element);
}

function stepsPage(app) {
  const { tables, problem } = app.story;
  const nothing = { shapes: "Every size is known.", folding: "The passes found nothing to change." }[app.mode];
  return [app.host.settings(app), tables.map((table) => stepTable(app, table)), !tables.length && !problem && html("p", { class: "wb-hint" }, nothing)];
}

class SidePanel {
  constructor(app) {
    Object.assign(this, { app, page: "overview", about: null });
    this.tabs = html("div");
    this.body = html("div", { class: "wb-page" });
    this.element = html("aside", { class: "wb-side" }, this.tabs, this.body);
  }

  open(page = this.page) {
    const { app } = this;
    const pages = { overview: "Overview", node: "Node", ...(app.mode !== "graph" && { steps: "Steps" }), ...(app.host.editPage && { edit: "Edit" }) };
    const scroll = page === this.page ? this.body.scrollTop : 0;
    this.page = page in pages ? page : "overview";
    const builders = { overview: overviewPage, node: () => inspectorPage(app, this.about), steps: stepsPage, edit: app.host.editPage };
    refill(this.tabs, tabs("wb-tabs", pages, this.page, (key) => this.open(key)));
    const typingIn = this.body.contains(document.activeElement) && document.activeElement.ariaLabel;
    refill(this.body, builders[this.page](app));
    [...this.body.querySelectorAll("input, select")].find((control) => control.ariaLabel === typingIn)?.focus();
    this.body.scrollTop = scroll;
  }

  showStep() {
    for (const row of this.body.querySelectorAll(`tr[aria-selected="true"], tr[data-step="${this.app.step}"]`)) {
      row.setAttribute("aria-selected", Number(row.dataset.step) === this.app.step);
    }
  }
}
