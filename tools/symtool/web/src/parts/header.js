// The title and the page-wide buttons.
/** @import { Banner, Scene, Update } from "../app.js" */
import { button, element } from "../dom.js";
import { downloadFlameGraph } from "../views/flame-svg.js";
import { describeTotals } from "./facts.js";
import { withShortcut } from "./widgets.js";

const KEY_HELP = [
  ["1 … 6", "Choose a view"],
  ["/", "Search"],
  ["← → ↑ ↓", "Move in the flame graph, the timeline or a table, once it has the focus"],
  ["Enter", "Zoom to the box or sample, or open the row"],
  ["+ − 0", "Zoom the timeline in, out, or to all of it"],
  ["Shift ← →", "Pan the timeline"],
  ["Esc", "Reset the zoom, or leave the search"],
  ["i", "Invert"],
  ["r", "Show or fold runtime internals"],
  ["s", "Download the flame graph as SVG"],
  ["t", "Light or dark"],
];

function createHelp() {
  const dialog = element("dialog", { "aria-label": "Keys" },
    element("h2", {}, "Keys"),
    element("dl", {}, ...KEY_HELP.flatMap(([keys, meaning]) => [
      element("dt", {}, ...keys.split(" ")
        .map((key) => (key === "…" ? "to " : element("kbd", {}, key)))),
      element("dd", {}, meaning),
    ])),
    element("p", {}, "The address bar holds the whole view: a link shares it."),
    button({}, () => dialog.close(), "Close"));
  return dialog;
}

/**
 * A title with these buttons beside it, and those that every page has.
 * @param {Update} update
 * @param {...HTMLElement} actions
 */
export function createHeading(update, ...actions) {
  const title = element("h1");
  const help = createHelp();
  const theme = button({ id: "theme" }, () => update({ theme: theme.value }, { replace: true }));
  return {
    element: element("div", { class: "heading" }, title,
      element("div", { class: "actions" }, ...actions, withShortcut("t", theme),
        withShortcut("?", button({ id: "help" }, () => help.showModal(), "Keys"))),
      help),
    /** @param {string} text */
    setTitle(text) {
      title.textContent = title.title = text;
      document.title = `${text} – symtool`;
    },
    /** @param {Scene["theme"]} current */
    setTheme(current) {
      theme.value = current === "dark" ? "light" : "dark";
      theme.textContent = current === "dark" ? "Light" : "Dark";
    },
  };
}

/**
 * That of a page that is a file.
 * @param {Update} update
 * @returns {Banner}
 */
export function createHeader(update) {
  /** @type {Scene | undefined} */
  let shown;
  const download = button({ id: "download", title: "Download the flame graph as it is shown" },
    () => shown && downloadFlameGraph(shown, describeTotals(shown)), "Download SVG");
  const heading = createHeading(update, withShortcut("s", download));
  return {
    element: element("header", {}, heading.element),
    render(_, theme, scene) {
      heading.setTheme(theme);
      shown = scene;
      download.disabled = !shown?.selection.whole.count;
      if (scene) heading.setTitle(scene.profile.title);
    },
  };
}
