// Which frame of a wait's stack is the program's own. Every wait ends in the scheduler, beneath the
// same few functions of the C library and the runtime, so those say least about it.
/** @import { Func, Profile } from "./profile.js" */

const NATIVE_LANGUAGES = new Set(["native", "c", "cpp", "rust", "go"]);

const SYSTEM_MODULE = new RegExp("(^|/)(lib(c|pthread|rt|stdc\\+\\+|c\\+\\+|uv)[.-]|ld-|\\[vdso" +
  "|(System|Microsoft)\\.[\\w.]*dll$)");
const LIBRARY_FILE = new RegExp("/lib/(python|ruby/)\\d|/(site|dist)-packages/|/node_modules/" +
  "|^<frozen |^node:|^/rustc/|/include/c\\+\\+/|^(java|javax|jdk|sun|scala|kotlinx?)/");
const LIBRARY_NAME = new RegExp("^(java|javax|jdk|sun|scala|kotlinx?|System|Microsoft)\\." +
  "|^(runtime|sync|syscall|internal)[./]|^<?(std|core)::");

/** @param {Func} func */
const isLibrary = ({ name, fullName, modules, files }) => LIBRARY_NAME.test(fullName || name) ||
  [...modules].some((module) => SYSTEM_MODULE.test(module)) ||
  [...files].some((file) => LIBRARY_FILE.test(file));

/**
 * The place of the innermost frame that is neither the kernel's nor a library's. Where a stack has
 * managed frames, its native ones count as the runtime's.
 * @param {Profile} profile
 * @param {number[]} frames Leaf first.
 */
export function ownFrameOf({ functions, functionOf }, frames) {
  const all = frames.map((frame) => functions[functionOf[frame]]);
  const user = all.filter(({ kind, language }) => kind !== "gap" && language.name !== "kernel");
  const managed = user.filter(({ language }) => !NATIVE_LANGUAGES.has(language.name));
  const candidates = managed.length ? managed : user;
  const own = all.indexOf(candidates.find((func) => !isLibrary(func)) ?? candidates[0]);
  // A gap stays in sight, since the program's own frame may be one that it lacks.
  const gap = all.findIndex(({ kind }) => kind === "gap");
  return Math.max(0, gap < 0 ? own : Math.min(own, gap));
}
