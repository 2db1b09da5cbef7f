// Where the profile comes from.
/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { decodeProfile } from "./profile.js";

/**
 * The page asks at every change of state. While the answer is the same object, it keeps what it has
 * computed from it.
 * @typedef {(state: State) => Promise<Profile>} Source
 */

/** What a source throws when it has no profile, and can say why. */
export class Absence extends Error {
  /**
   * @param {string} message
   * @param {boolean} isFault
   * @param {{title: string, act: () => Partial<State>}} [remedy]
   */
  constructor(message, isFault, remedy) {
    super(message);
    this.isFault = isFault;
    this.remedy = remedy;
  }
}

/**
 * The document that an element of the page holds.
 * @param {Element} holder
 * @returns {Source}
 */
export function embeddedSource(holder) {
  /** @type {Profile | undefined} */
  let profile;
  return async () => (profile ??= decodeProfile(JSON.parse(holder.textContent ?? "")));
}
