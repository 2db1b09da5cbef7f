// Puts the page together. To add a view, list it here and its file in meson.build.
import { startApp } from "./app.js";
import { embeddedSource } from "./model/source.js";
import { createChart } from "./parts/chart.js";
import { createFilters } from "./parts/filters.js";
import { createHeader } from "./parts/header.js";
import { createLegend } from "./parts/legend.js";
import { createToolbar } from "./parts/toolbar.js";
import { createFlameView } from "./views/flame.js";
import { createFunctionsView } from "./views/functions.js";
import { createThreadsView } from "./views/threads.js";
import { createTreeView } from "./views/tree.js";

startApp(
  /** @type {HTMLElement} */ (document.getElementById("page")),
  embeddedSource(/** @type {HTMLElement} */ (document.getElementById("profile"))),
  [createHeader, createFilters, createChart, createToolbar, createLegend],
  [createFlameView, createFunctionsView, createTreeView, createThreadsView],
);
