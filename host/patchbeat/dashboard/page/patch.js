// What the page knows of one patch.

import { post, unpack } from "./api.js";
import { complain } from "./dom.js";
import { duration } from "./words.js";

const KEPT_S = 60;
const SILENT_MS = 1500;
const RHYTHMS = {
  unreadable: ["Unreadable", "warn"],
  flutter: ["Ventricular flutter", "bad"],
  vt: ["Ventricular tachycardia", "bad"],
  pause: ["Pause", "bad"],
  possible_pause: ["No ECG: asystole or a loose electrode", "bad"],
  v_run: ["Ventricular run", "bad"],
  af: ["Atrial fibrillation", "af"],
  af_suspected: ["AF in the last epoch", "af"],
  not_af: ["No AF", "good"],
  unknown: ["Assessing rhythm", ""],
};

export class Patch {
  head = 0; // the index after the newest sample
  beats = [];
  state = null;
  online = true;
  #heardAt = performance.now();

  constructor(description) {
    Object.assign(this, description);
    this.size = Math.ceil(KEPT_S * this.fs);
    this.rings = this.lanes.map(() => new Float32Array(this.size).fill(NaN));
  }

  addBlock({ first, lanes, beats }) {
    const values = unpack(lanes);
    const count = values.length / this.rings.length;
    if (first < this.head) return; // sent again after a reconnection
    this.rings.forEach((ring, lane) => {
      for (let n = Math.max(this.head, first - this.size); n < first; n++) ring[n % this.size] = NaN;
      for (let n = 0; n < count; n++) ring[(first + n) % this.size] = values[lane * count + n];
    });
    this.head = first + count;
    this.#heardAt = performance.now();
    this.beats.push(...beats);
    while (this.beats.length && this.beats[0][0] < this.head - this.size) this.beats.shift();
  }

  /** The worst that holds now. With `outage`, which says why, nothing live may be shown. */
  get condition() {
    const { state } = this;
    const down = (text, outage, tone = "bad") => ({ text, tone, outage });
    if (!this.online) return down("Not connected", "The dashboard's program does not answer.");
    if (!state) return down("Connecting", "Waiting for the patch.", "");
    if (state.over) return down("Ended", state.over, "");
    const since = `Last signal ${duration(Math.max(Math.round(Date.now() / 1000 - state.unix), 1)).replace(".0", "")} ago.`;
    if (!state.connected) return down("Patch lost", `${since} Trying again. ${state.problem}`);
    if (!state.sampling) return down("Not sampling", state.problem || "The patch has stopped.");
    if (performance.now() - this.#heardAt > SILENT_MS) return down("No signal", `${since} Waiting for the patch.`);
    const [text, tone] = RHYTHMS[state.rhythm];
    if (tone !== "bad" && state.lead_off?.some(Boolean)) return { text: "Lead off", tone: "warn" };
    return { text: state.rhythm_ended ? `Just ended: ${text}` : text, tone };
  }

  /** The state, less whatever is out of date. */
  get vitals() {
    const { state } = this;
    if (this.condition.outage) return {};
    const blind = state.rhythm === "unreadable" || state.lead_off?.every(Boolean);
    return blind ? { ...state, rate: null, af: null, quality: null } : state;
  }

  record(on) {
    return post(`patches/${this.key}/recording`, { on }).catch(complain);
  }

  mark(note) {
    return post(`patches/${this.key}/mark`, { note });
  }
}
