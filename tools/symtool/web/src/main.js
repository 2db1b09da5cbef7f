// Puts the page together. To add a view, list it here and its file in meson.build.
import { startApp } from "./app.js";
import { embeddedSource } from "./model/source.js";
import { createChart } from "./parts/chart.js";
import { createFacts } from "./parts/facts.js";
import { createFilters } from "./parts/filters.js";
import { createHeader } from "./parts/header.js";
import { createLegend } from "./parts/legend.js";
import { createToolbar } from "./parts/toolbar.js";
import { createServedBanner } from "./served/banner.js";
import { ServerClient } from "./served/client.js";
import { ServedProfiles } from "./served/queries.js";
import { createFlameView } from "./views/flame.js";
import { createFunctionsView } from "./views/functions.js";
import { createSpansView } from "./views/spans.js";
import { createThreadsView } from "./views/threads.js";
import { createTimelineView } from "./views/timeline.js";
import { createTreeView } from "./views/tree.js";

const PARTS = [createFacts, createFilters, createChart, createToolbar, createLegend];
const VIEWS = [createFlameView, createFunctionsView, createTreeView, createThreadsView,
  createTimelineView, createSpansView];

const pageRoot = /** @type {HTMLElement} */ (document.getElementById("page"));
const profileHolder = /** @type {HTMLElement} */ (document.getElementById("profile"));

if (profileHolder?.firstChild?.nodeValue === '"served"') {
  const client = new ServerClient();
  const profiles = new ServedProfiles(client);
  startApp(pageRoot, (state) => profiles.profileFor(state),
    (update) => createServedBanner(update, client, profiles), PARTS, VIEWS);
} else {
  startApp(pageRoot, embeddedSource(profileHolder), createHeader, PARTS, VIEWS);
}
