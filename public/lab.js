// Fires duplicates at a guard and draws what became of each. It is plain JavaScript, so that the
// lab adds nothing to the shop's WASM.

/** @typedef {{ outcome: string, code?: string, start: number, end: number }} Answer */
/** @typedef {{ name: string, enable: string | null, needs: string | null }} Guard */

const loadError = part(document, "#load-error");
part(loadError, "button").addEventListener("click", loadGuards);
await loadGuards();

async function loadGuards() {
  loadError.hidden = true;
  await getJson("/lab/guards").then(
    (guards) => guards.forEach(setUpRow),
    () => (loadError.hidden = false),
  );
}

/** @param {Guard} guard */
function setUpRow({ name, enable, needs }) {
  const row = part(document, `#${name}`);
  const button = /** @type {HTMLButtonElement} */ (part(row, "button"));
  button.disabled = enable !== null;
  Object.assign(part(row, ".off"), { textContent: enable, hidden: enable === null });
  button.addEventListener("click", async () => {
    // Not `disabled`, which would drop the keyboard's focus.
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    part(row, ".trial").hidden = false;
    part(row, ".timeline").replaceChildren();
    announce(row, "Sending…", false);
    try {
      await runTrial(row, needs);
    } catch (error) {
      announce(row, `The trial failed. ${error instanceof Error ? error.message : error}`, true);
    }
    button.ariaDisabled = "false";
  });
}

/**
 * @param {HTMLElement} row
 * @param {string | null} needs
 */
async function runTrial(row, needs) {
  const path = `/lab/${row.id}`;
  const trial = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = await credentials(needs, path, trial);
  const body = new URLSearchParams({ trial, delay_ms: dial("delay") });
  const send = () => timed(path, { method: "POST", headers, body });

  const answers = await Promise.all(Array.from({ length: Number(dial("copies")) }, send));
  if (dial("late") === "yes") answers.push(await send());
  const { runs, charges } = await getJson(`/lab/runs?trial=${trial}`);

  draw(part(row, ".timeline"), answers);
  const count = runs === 1 ? "1 run" : `${runs} runs`;
  const bank =
    charges === 0 ? "" : ` The bank took ${charges === 1 ? "1 charge" : `${charges} charges`}.`;
  announce(row, `${answers.length} requests, ${count} in the database.${bank}`, runs !== 1);
}

/**
 * The headers that make all copies one submission.
 * @param {string | null} needs
 * @param {string} path
 * @param {string} trial
 * @returns {Promise<Record<string, string>>}
 */
async function credentials(needs, path, trial) {
  if (needs === "key") return { "Idempotency-Key": trial, Authorization: "Bearer lab-page" };
  if (needs !== "token") return {};
  const { token } = await getJson(`/onceform/token?action=${path}`);
  return { "Onceform-Token": token };
}

/**
 * @param {string} path
 * @param {RequestInit} request
 * @returns {Promise<Answer>}
 */
async function timed(path, request) {
  const start = performance.now();
  const response = await fetch(path, request);
  const end = performance.now();
  if (!response.ok) {
    const { code } = await response.json().catch(() => ({}));
    const outcome = response.status < 500 ? "refused" : "failed";
    return { outcome, code: code ?? `${response.status}`, start, end };
  }
  await response.arrayBuffer();
  return { outcome: response.headers.get("Lab-Outcome") ?? "failed", start, end };
}

/**
 * @param {HTMLElement} timeline
 * @param {Answer[]} answers
 */
function draw(timeline, answers) {
  const template = /** @type {HTMLTemplateElement} */ (part(document, "#request"));
  const origin = answers[0].start;
  const span = Math.max(...answers.map(({ end }) => end)) - origin;
  answers.forEach(({ outcome, code, start, end }, index) => {
    const line = part(document.importNode(template.content, true), "li");
    line.dataset.outcome = outcome;
    part(line, ".number").textContent = `Copy ${index + 1}`;
    const words = outcome === "lost" ? "worked and lost" : outcome;
    part(line, ".outcome").textContent = `${words}, ${code ?? `${Math.round(end - start)} ms`}`;
    const bar = part(line, "i").style;
    bar.marginLeft = `min(${((start - origin) / span) * 100}%, 100% - 0.7rem)`;
    bar.width = `${((end - start) / span) * 100}%`;
    timeline.append(line);
  });
}

/**
 * @param {Element} row
 * @param {string} text
 * @param {boolean} bad
 */
function announce(row, text, bad) {
  const verdict = part(row, ".verdict");
  verdict.textContent = text;
  verdict.classList.toggle("bad", bad);
}

/** @param {string} path */
async function getJson(path) {
  const response = await fetch(path);
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

/** @param {string} id */
function dial(id) {
  return /** @type {HTMLSelectElement} */ (part(document, `#${id}`)).value;
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
function part(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

export {};
