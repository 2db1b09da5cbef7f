// The top of the page that `symtool serve` sends. It keeps asking how the server is.
/** @import { Banner, Scene, Update } from "../app.js" */
/** @import { State } from "../model/state.js" */
/** @import { Overview, ServerClient, ServerStatus } from "./client.js" */
/** @import { ServedProfiles } from "./queries.js" */
import { button, element, fill } from "../dom.js";
import { formatBytes, formatCount, formatMoment } from "../format.js";
import { fragmentOf } from "../model/state.js";
import { createHeading } from "../parts/header.js";
import { createDownloadMenu, createLinkButton, createTokenForm } from "./actions.js";
import { HTTP, ServerError } from "./client.js";
import { createPeriodPicker } from "./period-picker.js";
import { chooseLatest, fixedEnds, followsClock, mendPeriod, periodOf } from "./periods.js";

const POLL_MS = { usual: 5000, following: 1000 };
const OVERVIEW_BUCKETS = 400;
const STALLED_MS = 20e3; // a server that is recording writes every second, even when idle

/** @param {ServerStatus} status */
function describeServer(status) {
  const { recording, target_state: target, mode, frequency, bytes, max_bytes: most } = status;
  const stored = `${formatBytes(bytes)}${most ? ` of ${formatBytes(most)}` : ""} stored`;
  if (target === "none") return [element("strong", {}, "Not profiling"), ` ${stored}`];
  return [
    element("strong", { class: recording ? "recording" : "" }, recording ? "Profiling" : "Stopped"),
    ` ${mode === "wall" ? "CPU and waiting" : "CPU"} at ${frequency} Hz · ${stored}`,
  ];
}

/**
 * @param {ServerStatus} status
 * @param {number} grewAt When what is stored was last seen to grow, or profiling to start.
 */
const serverProblems = ({ recording, error, push, now_ms: now }, grewAt) => [
  recording && error && `Recording: ${error}`,
  recording && !error && now - grewAt > STALLED_MS &&
    `The recorder seems to hang: it has stored nothing since ${formatMoment(grewAt)}.`,
  push?.error && `Pushing: ${push.error} (${formatCount(push.waiting)} waiting, ` +
    `${formatCount(push.dropped)} dropped)`,
];

/** @param {ServerStatus} status */
const describeExit = ({ exited_ms: exited, target }) =>
  exited && `The target, ${target}, exited at ${formatMoment(exited)}.`;

/** Whether the reader is in the middle of something that new samples would undo. */
const isReaderBusy = () => !getSelection()?.isCollapsed ||
  document.querySelector("#report :active, #report .range input:focus") !== null ||
  (CSS.supports("selector(:open)") && document.querySelector("select:open") !== null);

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
  /** Why the reader's last action failed. It goes with the next one, or once the server is back. */
  let complaint = "";
  let complainsOfServer = false;
  let isSwitching = false;
  let grewAt = 0;
  let asked = 0;
  let timer = 0;

  /**
   * @param {string} problem
   * @param {boolean} [isOfServer]
   */
  function complain(problem, isOfServer = false) {
    [complaint, complainsOfServer] = [problem, isOfServer];
    draw();
  }

  /** @param {() => Promise<unknown>} action */
  async function attempt(action) {
    complain("");
    await action().catch(({ message, status }) =>
      complain(message, [HTTP.unreachable, HTTP.unauthorized, HTTP.busy].includes(status)));
  }

  const power = button({ id: "power" }, async () => {
    if (isSwitching) return;
    isSwitching = true;
    await attempt(() => client.steer(profiles.status?.recording ? "stop" : "start"));
    await poll();
    isSwitching = false;
    draw();
  });
  const downloads =
    createDownloadMenu((scene, format) => attempt(() => profiles.download(scene, format)));
  const copyLink = createLinkButton(() => {
    const period = profiles.periodFor(shown.state);
    return location.origin + location.pathname +
      fragmentOf({ ...shown.state, ...(period && fixedEnds(period)) });
  }, complain);
  const heading = createHeading(update, power, copyLink, ...downloads.elements);
  const summary = element("p", { id: "server" });
  const problems = element("p", { id: "problems", class: "problem", role: "alert" });
  const thinned = element("p", { id: "thinned", class: "problem" });
  const picker = createPeriodPicker(update,
    { now: () => client.now, catchUp: () => profiles.forget(), reloadOverview: poll });
  const signIn = createTokenForm((token) => {
    client.token = token;
    poll();
  });

  function draw() {
    const { status, failure } = profiles;
    const isLocked = failure?.status === HTTP.unauthorized;
    heading.setTitle(
      status ? `${status.host}: ${status.target || "stored history"}` : location.host);
    power.hidden = status?.target_state !== "alive" || isLocked;
    power.ariaDisabled = String(isSwitching);
    power.className = status?.recording ? "" : "primary";
    power.textContent = status?.recording ? "Stop profiling" : "Start profiling";
    fill(summary, ...(status && !failure ? describeServer(status) : []));
    const messages = !status || isLocked ? [] : [describeExit(status), failure?.message, complaint,
      ...(failure ? [] : serverProblems(status, grewAt))];
    const text = [...new Set(messages)].filter(Boolean).join("\n");
    if (problems.textContent !== text) problems.textContent = text;
    const thinning = (shown.scene && profiles.answers.get(shown.scene.profile)?.thinning) ?? 1;
    thinned.textContent = thinning === 1 ? "" : `These are estimates from 1 sample in ${
      formatCount(thinning)}. A shorter period or a filter brings more.`;
    downloads.render(shown.scene);
    picker.render({ ...shown, period: profiles.periodFor(shown.state),
      status: isLocked ? undefined : status, overview });
    signIn.render(isLocked, client.token !== "");
  }

  function fixPeriod() {
    const { status } = profiles;
    const changes =
      status && mendPeriod(shown.state, profiles.periodFor(shown.state), status, client.now);
    if (changes) update(changes, { replace: true });
    return Boolean(changes);
  }

  /**
   * If the page shows the end of what was stored, and profiling starts again, it follows.
   * @param {ServerStatus} status
   */
  function noteStatus(status) {
    const earlier = profiles.status;
    const hasStarted = status.recording && !earlier?.recording;
    if (hasStarted || status.last_ms !== earlier?.last_ms) grewAt = status.now_ms;
    profiles.status = status;
    if (complainsOfServer) complaint = "";
    const wasAtEnd = earlier?.last_ms && Object.entries(chooseLatest(earlier))
      .every(([key, value]) => shown.state[/** @type {keyof State} */ (key)] === value);
    if (hasStarted && wasAtEnd) update(chooseLatest(status), { replace: true });
  }

  async function askServer() {
    const status = await client.status();
    const stored = status.last_ms
      ? await client.overview(OVERVIEW_BUCKETS, picker.overviewRange(status)) : undefined;
    return { status, stored };
  }

  async function advance() {
    const isInUse = () => document.hidden || downloads.isInUse() || isReaderBusy();
    if (await profiles.advance(shown.state, isInUse)) update({}, { replace: true });
  }

  /** A hidden tab asks too, until it has heard of the target's exit: that keeps the server up. */
  function pollLater() {
    const { status, failure } = profiles;
    if (failure?.status === HTTP.unauthorized) return;
    const isEager = !failure && !document.hidden && status?.recording &&
      (followsClock(shown.state) || !periodOf(shown.state));
    timer = setTimeout(() => (document.hidden && status?.target_state !== "alive") || poll(),
      isEager ? POLL_MS.following : POLL_MS.usual);
  }

  async function poll() {
    const turn = ++asked;
    clearTimeout(timer);
    const answer = await askServer().catch((error) => /** @type {ServerError} */ (error));
    if (turn !== asked) return;
    profiles.failure = answer instanceof ServerError ? answer : undefined;
    if (!(answer instanceof ServerError)) {
      overview = answer.stored;
      noteStatus(answer.status);
      if (!shown.scene && profiles.isWorthRetrying(shown.state)) profiles.forget();
      advance();
    }
    if (!fixPeriod() && !shown.scene) update({}, { replace: true });
    draw();
    pollLater();
  }

  client.onToken = poll;
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  poll();
  return {
    element: element("header", {}, heading.element, summary, problems, picker.element, thinned,
      signIn.element),
    render(state, theme, scene) {
      if (shown && fragmentOf(state) !== fragmentOf(shown.state)) complaint = "";
      shown = { state, scene };
      heading.setTheme(theme);
      draw();
      queueMicrotask(fixPeriod);
    },
  };
}
