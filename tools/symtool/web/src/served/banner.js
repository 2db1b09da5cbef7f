// The top of the page that `symtool serve` sends. It keeps asking how the server is.
/** @import { Banner, Scene, Update } from "../app.js" */
/** @import { State } from "../model/state.js" */
/** @import { Overview, ServerClient, ServerStatus } from "./client.js" */
/** @import { ServedProfiles } from "./queries.js" */
import { button, element, fill } from "../dom.js";
import { formatBytes, formatCount } from "../format.js";
import { createHeading } from "../parts/header.js";
import { createDownloadMenu, createLinkButton, createTokenForm } from "./actions.js";
import { HTTP, ServerError } from "./client.js";
import { createPeriodPicker } from "./period-picker.js";
import { choosePeriod, firstPeriod, periodOf } from "./periods.js";

const POLL_MS = { usual: 5000, waiting: 1000 };
const OVERVIEW_BUCKETS = 400;

/** @param {ServerStatus} status */
const describeServer = ({ recording, mode, frequency, bytes, max_bytes: most }) => [
  element("strong", { class: recording ? "recording" : "" }, recording ? "Profiling" : "Stopped"),
  ` ${mode === "wall" ? "CPU and waiting" : "CPU"} at ${frequency} Hz · ` +
    `${formatBytes(bytes)}${most ? ` of ${formatBytes(most)}` : ""} stored`,
];

/** @param {ServerStatus} status */
const serverProblems = ({ error, push }) => [
  error && `Recording: ${error}`,
  push?.error && `Pushing: ${push.error} (${formatCount(push.waiting)} waiting, ` +
    `${formatCount(push.dropped)} dropped)`,
];

/**
 * @param {Update} update
 * @param {ServerClient} client
 * @param {ServedProfiles} profiles
 * @returns {Banner}
 */
export function createServedBanner(update, client, profiles) {
  /** @type {{state: State, scene: Scene | undefined}} */
  let shown;
  /** @type {Overview | undefined} */
  let overview;
  /** Why the reader's last action failed. */
  let complaint = "";
  let isSwitching = false;
  let asked = 0;
  let timer = 0;

  /** @param {string} problem */
  function complain(problem) {
    complaint = problem;
    draw();
  }

  /** @param {() => Promise<unknown>} action */
  async function attempt(action) {
    complain("");
    await action().catch((error) => complain(error.message));
  }

  const power = button({ id: "power" }, async () => {
    if (isSwitching) return;
    isSwitching = true;
    await attempt(() => client.status(profiles.status?.recording ? "stop" : "start"));
    await poll();
    isSwitching = false;
    draw();
  });
  const downloads =
    createDownloadMenu((scene, format) => attempt(() => profiles.download(scene, format)));
  const heading = createHeading(update, power, createLinkButton(complain), ...downloads.elements);
  const summary = element("p", { id: "server" });
  const problems = element("p", { id: "problems", class: "problem", role: "alert" });
  const thinned = element("p", { id: "thinned", class: "problem" });
  const picker = createPeriodPicker(update, poll);
  const signIn = createTokenForm((token) => {
    client.token = token;
    poll();
  });

  function draw() {
    const { status, failure } = profiles;
    const isLocked = failure?.status === HTTP.unauthorized;
    heading.setTitle(status ? `${status.host}: ${status.target}` : location.host);
    power.hidden = !status || isLocked;
    power.ariaDisabled = String(isSwitching);
    power.className = status?.recording ? "" : "primary";
    power.textContent = status?.recording ? "Stop profiling" : "Start profiling";
    fill(summary, ...(status && !failure ? describeServer(status) : []));
    const text = [status && !isLocked && failure?.message, complaint,
      ...(status ? serverProblems(status) : [])].filter(Boolean).join("\n");
    if (problems.textContent !== text) problems.textContent = text;
    const thinning = (shown.scene && profiles.thinning.get(shown.scene.profile)) ?? 1;
    thinned.textContent = thinning === 1 ? "" : `These are estimates from 1 sample in ${
      formatCount(thinning)}. A shorter period or a filter brings more.`;
    downloads.render(shown.scene);
    picker.render({ ...shown, status: isLocked ? undefined : status, overview });
    signIn.render(isLocked, client.token !== "");
  }

  /** The address gets fixed times, so that a link shows tomorrow what it shows now. */
  function fixPeriod() {
    const { status } = profiles;
    if (periodOf(shown.state) || !status?.last_ms) return false;
    update(choosePeriod(firstPeriod(shown.state, status)), { replace: true });
    return true;
  }

  async function poll() {
    const turn = ++asked;
    const hadFailed = profiles.failure !== undefined;
    clearTimeout(timer);
    const answer = await client.status().then(async (status) =>
      ({ status, stored: status.last_ms ? await client.overview(OVERVIEW_BUCKETS) : undefined }))
      .catch((error) => (error instanceof ServerError ? error
        : new ServerError(HTTP.unreachable, "the answer is not one of symtool's")));
    const failure = answer instanceof ServerError ? answer : undefined;
    const { status, stored } = answer instanceof ServerError ? {} : answer;
    if (turn !== asked) return status;
    profiles.failure = failure;
    if (status) [profiles.status, overview] = [status, stored];
    if (status && hadFailed && !shown.scene) profiles.forget();
    if (!fixPeriod() && !shown.scene) update({}, { replace: true });
    draw();
    if (failure?.status !== HTTP.unauthorized) {
      timer = setTimeout(() => document.hidden || poll(),
        status?.recording && !status.last_ms ? POLL_MS.waiting : POLL_MS.usual);
    }
    return status;
  }

  document.addEventListener("visibilitychange", () => document.hidden || poll());
  poll();
  return {
    element: element("header", {}, heading.element, summary, problems, picker.element, thinned,
      signIn.element),
    render(state, theme, scene) {
      shown = { state, scene };
      heading.setTheme(theme);
      draw();
      queueMicrotask(fixPeriod);
    },
  };
}
