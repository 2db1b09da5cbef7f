// The served page's menu of downloads, its link and its form for the token.
/** @import { Scene } from "../app.js" */
import { button, element, fill } from "../dom.js";
import { describeTotals } from "../parts/facts.js";
import { withShortcut } from "../parts/widgets.js";
import { downloadFlameGraph } from "../views/flame-svg.js";

const DOWNLOADS = [
  { format: "html", title: "This page", suffix: ".html", compares: true },
  { format: "symrec", title: "Recording", suffix: ".symrec" },
  { format: "svg", title: "Flame graph", suffix: ".svg", compares: true },
  { format: "pprof", title: "pprof", suffix: ".pb.gz" },
  { format: "otlp", title: "OpenTelemetry", suffix: ".otlp" },
  { format: "speedscope", title: "speedscope", suffix: ".speedscope.json" },
  { format: "folded", title: "Folded stacks", suffix: ".folded" },
  { format: "json", title: "JSON Lines", suffix: ".jsonl", compares: true },
  { format: "table", title: "Table of functions", suffix: "text", compares: true },
  { format: "text", title: "Stacks", suffix: "text" },
];

const COPIED_MS = 1500;

/** @param {(scene: Scene, format: string) => Promise<void>} download */
export function createDownloadMenu(download) {
  /** @type {Scene | undefined} */
  let shown;
  let running = 0;
  const menu = element("div", { id: "downloads", popover: "auto" });
  const opener = element("button", { id: "download", popovertarget: "downloads" }, "Download");

  /** @type {(id: string, title: string, note: string, act: () => unknown) => HTMLElement} */
  const item = (id, title, note, act) => button({ id: `download-${id}` }, async () => {
    menu.hidePopover();
    running++;
    opener.textContent = "Preparing…";
    await act();
    if (!--running) opener.textContent = "Download";
  }, title, element("span", { class: "place" }, note));

  opener.addEventListener("click", () => {
    const scene = /** @type {Scene} */ (shown);
    const { bottom, right } = opener.getBoundingClientRect();
    menu.style.top = `${bottom + scrollY + 4}px`;
    menu.style.left = `max(8px, ${right}px - var(--width))`;
    fill(menu,
      ...DOWNLOADS.filter(({ compares }) => compares || !scene.profile.isComparison).map(
        ({ format, title, suffix }) => item(format, title, suffix, () => download(scene, format))),
      item("shown", "Flame graph as it is shown", ".svg",
        () => downloadFlameGraph(scene, describeTotals(scene))));
  });
  return {
    elements: [withShortcut("s", opener), menu],
    isInUse: () => running > 0 || menu.matches(":popover-open"),
    /** @param {Scene | undefined} scene */
    render(scene) {
      shown = scene;
      opener.disabled = !scene;
    },
  };
}

/**
 * @param {() => string} link
 * @param {(problem: string) => void} complain
 */
export function createLinkButton(link, complain) {
  const copy = button({ id: "copy-link", title: "A link to this view, without the token" },
    async () => {
      try {
        await navigator.clipboard.writeText(link());
        complain("");
        copy.textContent = "Copied";
        setTimeout(() => (copy.textContent = "Copy link"), COPIED_MS);
      } catch {
        complain("The browser keeps its clipboard from this page. Copy the address bar instead.");
      }
    }, "Copy link");
  return copy;
}

/** @param {(token: string) => void} submit */
export function createTokenForm(submit) {
  const field = element("input",
    { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const problem = element("p", { class: "problem", role: "alert" });
  const form = element("form", { id: "sign-in", class: "panel", hidden: true },
    element("h2", {}, "This server needs its token"),
    element("p", {}, "It is in the file that symtool serve named when it started. This tab " +
      "keeps it until it is closed."),
    element("div", {}, element("label", { for: "token" }, "Token"), field,
      element("button", { class: "primary" }, "Open")),
    problem);
  field.addEventListener("input", () => (problem.textContent = ""));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(field.value);
    field.value = "";
  });
  return {
    element: form,
    /** @type {(isNeeded: boolean, wasRefused: boolean) => void} */
    render(isNeeded, wasRefused) {
      const appears = isNeeded && form.hidden;
      form.hidden = !isNeeded;
      problem.textContent = wasRefused && !field.value ? "The server refused that token." : "";
      if (appears) field.focus();
    },
  };
}
