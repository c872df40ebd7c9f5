// @ts-check
// Keeps the page in step with the server, sends its forms, and handles the keys. The server draws everything.

/** @typedef {{id: number, state: "running" | "done" | "failed" | "changed", text: string}} Status */

const POLL_MS = 200;
const RECONNECT_MS = 2000;
const TOAST_MS = 8000;
const SENDS_TEXT = "[value=answer], [value=tell], [value=comment], [value=add], [value=edit]";
const FIELDS = "textarea, select, input:not([type=hidden])";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

// Signing in

const address = new URL(location.href);
const token = address.searchParams.get("token");
if (token) {
  localStorage.setItem("token", token);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}
// biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS.
document.cookie = `shiftwork-zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; Path=/; Max-Age=7776000; SameSite=Lax`;

// Live updates

const standing = document.getElementById("standing");
const seenKey = standing?.dataset.pull ? `seen ${standing.dataset.pull}` : null;
const lastSeen = seenKey && localStorage.getItem(seenKey);
if (seenKey) localStorage.setItem(seenKey, standing?.dataset.head ?? "");

/** @type {EventSource | null} */
let source = null;

/** @param {Node} node */
const holdsTyping = (node) => node instanceof Element && (node.matches("[data-typed]") || !!node.querySelector("[data-typed]"));

/** A form keeps what was typed. With a text, it keeps the version that the text is for, until that is refused. @param {Node} node */
function isKept(node) {
  if (!(node instanceof Element) || !node.matches("input, textarea, select")) return false;
  const form = node.closest("form[data-typed]");
  if (!form || node.matches(FIELDS)) return !!form;
  return !!form.querySelector("textarea")?.value && !form.hasAttribute("data-refused");
}

/** @param {string} html */
function update(html) {
  const next = new DOMParser().parseFromString(html, "text/html");
  const page = next.getElementById("page");
  if (!page) return;
  const following = [...document.querySelectorAll(".log")].filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight < 4);
  document.title = next.title;
  Idiomorph.morph(byId("page"), page, {
    callbacks: {
      beforeNodeMorphed: (/** @type {Node} */ old) => !isKept(old),
      beforeNodeRemoved: (/** @type {Node} */ old) => !holdsTyping(old),
      beforeAttributeUpdated: (/** @type {string} */ name) => !["open", "data-typed", "data-refused", "aria-busy"].includes(name),
    },
  });
  following.forEach(toEnd);
}

/** @param {Element} log */
function toEnd(log) {
  log.scrollTop = log.scrollHeight;
}

// A browser has only six connections to a host, so a hidden tab gives its own up.
function listen() {
  source?.close();
  const live = byId("page").dataset.live;
  if (!live || document.hidden) return;
  const page = new URL(live, location.href);
  if (lastSeen) page.searchParams.set("last", lastSeen);
  const own = new EventSource(`/events?${new URLSearchParams({ page: page.pathname + page.search })}`);
  own.onmessage = (event) => update(event.data);
  own.onerror = () => {
    own.close();
    const text = "The board does not answer, so this page may be out of date.";
    if (byId("banner").textContent !== text) byId("banner").replaceChildren(element("p", "alarm", text));
    setTimeout(() => source === own && listen(), RECONNECT_MS);
  };
  source = own;
}

// Actions

/** @param {string} tag @param {string} style @param {string} text */
function element(tag, style, text) {
  return Object.assign(document.createElement(tag), { className: style, textContent: text });
}

/** @param {string} path @param {RequestInit} options @returns {Promise<Status>} */
async function ask(path, options = {}) {
  const reply = await fetch(path, { ...options, headers: { Authorization: `Bearer ${localStorage.getItem("token")}` } });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/** @param {URLSearchParams} fields @returns {Promise<Status>} */
async function act(fields) {
  try {
    let status = await ask("/actions", { method: "POST", body: fields });
    while (status.state === "running") {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      status = await ask(`/actions/${status.id}`);
    }
    return status;
  } catch (error) {
    const text = error instanceof TypeError ? "The board does not answer. Look at the page before you try again." : `${error}`;
    return { id: 0, state: "failed", text };
  }
}

/** @param {HTMLFormElement} form */
const draftKey = (form) => `draft ${location.pathname} ${form.getAttribute("id")}`;

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function send(form, button) {
  if (form.hasAttribute("aria-busy") || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  form.setAttribute("aria-busy", "true");
  const toast = element("div", "toast", `${button?.textContent}…`);
  byId("toasts").replaceChildren(toast);
  const fields = [...new FormData(form, button)].map(([name, value]) => [name, `${value}`]);
  const status = await act(new URLSearchParams(fields));
  form.removeAttribute("aria-busy");
  const dismiss = element("button", "link", "Dismiss");
  dismiss.onclick = () => toast.remove();
  toast.className = `toast ${status.state}`;
  toast.replaceChildren(element("p", "lines", status.text), dismiss);
  byId("toasts").append(toast);
  if (status.state === "done") {
    forget(form);
    setTimeout(() => status.text.includes("\n") || toast.remove(), TOAST_MS);
  } else if (status.state === "changed" && form.closest("#editor")) {
    // Saving again would undo what someone else has written.
    toast.prepend(element("p", "", "Copy your text, discard your edit to get the present file, and make it again there."));
  } else if (status.state === "changed") {
    form.setAttribute("data-refused", "");
    listen();
  }
}

/** @param {HTMLFormElement} form */
function forget(form) {
  sessionStorage.removeItem(draftKey(form));
  form.removeAttribute("data-typed");
  form.removeAttribute("data-refused");
  form.reset();
  listen();
  if (form.classList.contains("on-line")) form.remove();
}

/** The text of the line that `origin` stands in or under. @param {Element} origin */
const codeAt = (origin) =>
  origin.closest("[data-file]")?.querySelector(`i[data-line="${origin.getAttribute("data-line")}"] + code`)?.textContent ?? "";

/** @param {HTMLFormElement} form @param {string} name */
const fieldOf = (form, name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

/** The page's comment form again, under a line of the diff. @param {HTMLElement} origin */
function commentOnLine(origin) {
  const file = /** @type {HTMLElement | null} */ (origin.closest("[data-file]"));
  const general = document.getElementById("comment");
  if (!file || !(general instanceof HTMLFormElement)) return;
  const id = `comment-${file.id}-${origin.dataset.line}`;
  if (!document.getElementById(id)) {
    const form = /** @type {HTMLFormElement} */ (general.cloneNode(true));
    form.id = id;
    form.className = "thread on-line";
    form.dataset.code = codeAt(origin);
    form.setAttribute("data-typed", "");
    Object.assign(fieldOf(form, "text"), { value: "", placeholder: `Your comment on line ${origin.dataset.line}` });
    fieldOf(form, "file").value = file.dataset.file ?? "";
    fieldOf(form, "line").value = origin.dataset.line ?? "";
    fieldOf(form, "file").closest("p")?.setAttribute("hidden", "");
    for (const button of form.querySelectorAll("[data-confirm]")) button.remove();
    const cancel = Object.assign(element("button", "", "Cancel"), { type: "button", onclick: () => forget(form) });
    form.lastElementChild?.append(cancel);
    origin.closest(".line, .thread")?.after(form);
  }
  byId(id).querySelector("textarea")?.focus();
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  send(form, event.submitter);
});

document.addEventListener("input", (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  if (!field.form || field.form.closest("dialog")) return;
  field.form.setAttribute("data-typed", "");
  saveDraft(field.form);
});

/** @param {HTMLFormElement} form */
function saveDraft(form) {
  if (form.getAttribute("method") !== "post" || !form.elements.namedItem("text")) return;
  sessionStorage.setItem(draftKey(form), JSON.stringify({ ...Object.fromEntries(new FormData(form)), code: form.dataset.code }));
}

/** @param {HTMLFormElement} form @param {Record<string, string>} draft */
function fill(form, draft) {
  for (const field of /** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll(FIELDS))) {
    if (field.type === "checkbox") field.checked = field.name in draft;
    else field.value = draft[field.name] ?? "";
  }
  // A text that replaces a file stays tied to the version that it was made from.
  if (form.closest("#editor")) fieldOf(form, "version").value = draft.version;
  form.setAttribute("data-typed", "");
  form.closest("details")?.setAttribute("open", "");
}

/** What was typed outlasts a reload. A comment whose line now has other code moves to the page's own form. */
function restoreDrafts() {
  const read = (/** @type {string} */ key) => JSON.parse(sessionStorage.getItem(key) ?? "null");
  for (const form of document.forms) {
    if (read(draftKey(form))) fill(form, read(draftKey(form)));
  }
  const general = document.getElementById("comment");
  const prefix = `draft ${location.pathname} `;
  for (const key of Object.keys(sessionStorage).filter((key) => key.startsWith(`${prefix}comment-file-`))) {
    const draft = read(key);
    const file = document.querySelector(`[data-file="${CSS.escape(draft.file)}"]`);
    const origin = file?.querySelector(`i[data-line="${CSS.escape(draft.line)}"]`);
    if (origin instanceof HTMLElement && codeAt(origin) === draft.code) {
      commentOnLine(origin);
      const form = document.getElementById(key.slice(prefix.length));
      if (form instanceof HTMLFormElement) fill(form, draft);
    } else if (general instanceof HTMLFormElement && !location.search) {
      fieldOf(general, "text").value += `\n\nOn ${draft.file}, about \`${draft.code.trim()}\`: ${draft.text}`;
      general.setAttribute("data-typed", "");
      saveDraft(general);
      sessionStorage.removeItem(key);
    }
  }
}

// Keys

const useKeys = /** @type {HTMLInputElement} */ (byId("use-keys"));
useKeys.checked = localStorage.getItem("keys") !== "off";
useKeys.onchange = () => localStorage.setItem("keys", useKeys.checked ? "on" : "off");

/** @param {1 | -1} direction */
function step(direction) {
  const stops = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-stop]")]);
  const here = document.activeElement ?? document.body;
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = stops.filter((stop) => here.compareDocumentPosition(stop) & side);
  beyond.at(direction > 0 ? 0 : -1)?.focus();
}

document.addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.dataset.line) commentOnLine(target);
  if (target instanceof HTMLButtonElement && target.form && "discard" in target.dataset) forget(target.form);
  if (target.id === "show-keys") /** @type {HTMLDialogElement} */ (byId("keys")).showModal();
});

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches(FIELDS)) {
    const form = target.closest("form");
    if (event.key === "Escape") target.blur();
    const sender = form?.querySelector(SENDS_TEXT);
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && sender instanceof HTMLElement) form?.requestSubmit(sender);
    return;
  }
  if (!useKeys.checked || event.ctrlKey || event.metaKey || event.altKey) return;
  const inRow = event.key === "c" ? target.closest(".row")?.querySelector("textarea") : null;
  const bound = inRow ?? document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (event.key === "j" || event.key === "k") {
    step(event.key === "j" ? 1 : -1);
  } else if (bound instanceof HTMLElement) {
    event.preventDefault();
    if (bound.matches(FIELDS)) bound.focus();
    else bound.click();
  }
});

document.addEventListener("visibilitychange", listen);
window.addEventListener("pagehide", () => source?.close());
document.querySelectorAll(".log").forEach(toEnd);
restoreDrafts();
listen();
