// Everything here is an enhancement: each page also works without it.

const dialog = document.getElementById("dialog");
const main = document.getElementById("main");
const alertBox = document.getElementById("alert");
const messages = document.getElementById("messages");
const problemToast = document.getElementById("problem-toast");

// A live preview may be posted because it is long, and still writes nothing.
const isWrite = ({ verb, elt }) => verb !== "get" && !elt.hasAttribute("data-background");

// Messages

const SECONDS_TO_READ = 10;

// Warnings and errors stay until they are dismissed.
function leaveWhenRead(toast) {
  let secondsLeft = SECONDS_TO_READ;
  const timer = setInterval(() => {
    const isInUse = toast.matches(":hover, :focus-within") || messages.matches(":focus-visible");
    if (isInUse || document.hidden) secondsLeft = Math.max(secondsLeft, SECONDS_TO_READ / 2);
    else secondsLeft -= 1;
    if (secondsLeft > 0 && toast.isConnected) return;
    clearInterval(timer);
    toast.remove();
  }, 1000);
}

function startMessageTimers() {
  for (const toast of messages.querySelectorAll(".toast:is(.success, .info)")) leaveWhenRead(toast);
}

startMessageTimers();
new MutationObserver((changes) => {
  if (changes.some((change) => change.addedNodes.length)) startMessageTimers();
}).observe(messages, { childList: true });

const toasts = messages.closest(".toasts");
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--toasts-height", `${toasts.offsetHeight}px`);
}).observe(toasts);

// Browsers scroll to what gets the focus only if it is off the screen, not if a message covers it.
document.addEventListener("focusin", ({ target }) => {
  if (!toasts.offsetHeight || !main.contains(target) || !target.matches(":focus-visible")) return;
  if (target !== main) target.scrollIntoView({ block: "nearest" });
});

function showProblem(text, { isUnknown = false } = {}) {
  const toast = problemToast.content.cloneNode(true);
  toast.querySelector("[data-text]").textContent = text;
  if (!isUnknown) toast.querySelector("[data-if-unknown]")?.remove();
  dialog.close(); // It would cover the alert.
  messages.replaceChildren();
  alertBox.replaceChildren(toast);
}

// A write whose answer is lost may well have happened.
function showNoAnswer(requestConfig) {
  if (isWrite(requestConfig)) showProblem(problemToast.dataset.unknown, { isUnknown: true });
  else showProblem(problemToast.dataset.failed);
}

// Requests

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "get") return;
  // Keeps empty filters out of the address bar.
  for (const [name, value] of [...detail.formData]) {
    if (value === "") detail.formData.delete(name);
  }
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, elt, requestConfig } }) => {
  if (elt.hasAttribute("data-background")) return;
  // The dashboard marks its own explanations. Any other failure is a proxy's, which knows nothing of the outcome.
  const isExplained = xhr.getResponseHeader("X-Problem") !== null;
  const isSwapped = xhr.status < 400 || ([409, 422].includes(xhr.status) && !isExplained);
  // What failed is then the page that follows the write, and not the write.
  const wasRedirected = new URL(xhr.responseURL).pathname !== new URL(requestConfig.path, location).pathname;
  if (isSwapped) alertBox.replaceChildren();
  else if (isExplained && !(isWrite(requestConfig) && wasRedirected)) showProblem(xhr.responseText);
  else showNoAnswer(requestConfig);
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, ({ detail }) => {
    if (!detail.elt.hasAttribute("data-background")) showNoAnswer(detail.requestConfig);
  });
}

// Writes go one at a time. Each is answered with the whole page, so of two at once the older page could arrive last.
const waitingWrites = [];
let currentWrite = null;

document.addEventListener("htmx:confirm", (event) => {
  const { elt, path, triggeringEvent } = event.detail;
  if (!isWrite(event.detail) || !currentWrite) return;
  event.preventDefault();
  const form = elt.form ?? elt.closest("form");
  if (!form || [currentWrite, ...waitingWrites].some((write) => write.form === form)) return;
  // The form itself will have been replaced by the time its turn comes.
  const submitter = elt === form ? triggeringEvent?.submitter : elt;
  waitingWrites.push({ form, path, values: new FormData(form, submitter) });
});

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (!isWrite(requestConfig)) return;
  currentWrite = { form: elt.form ?? elt.closest("form") };
  xhr.addEventListener("loadend", sendNextWrite);
});

function sendNextWrite() {
  currentWrite = null;
  // A confirmation or a failure needs reading before anything else is done.
  if (dialog.open || alertBox.hasChildNodes()) waitingWrites.length = 0;
  const next = waitingWrites.shift();
  if (next) htmx.ajax("post", next.path, { source: main, target: main, values: next.values });
}

// Swaps

document.addEventListener("htmx:beforeSwap", ({ detail: { target, requestConfig } }) => {
  // Parts that load later are empty at first, and a shorter page would pull the scroll position up.
  if (target === main && isWrite(requestConfig)) main.style.minHeight = `${scrollY + innerHeight - main.offsetTop}px`;
});

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (target === dialog) {
    if (!dialog.open) dialog.showModal();
    document.getElementById("dialog-title")?.focus();
  } else if (target === main && isWrite(detail.requestConfig)) {
    dialog.close();
    keepFocusOnThePage();
    document.body.dispatchEvent(new Event("changed"));
  }
});

function keepFocusOnThePage() {
  const focused = document.activeElement;
  if (focused && focused !== document.body && !dialog.contains(focused)) return;
  const place = messages.children.length ? messages : main;
  place.focus({ preventScroll: true });
}

// Buttons

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.closest("dialog [data-close]")) {
    event.preventDefault();
    dialog.close();
  }
  if (target.closest("button[data-reload]")) location.reload();
  target.closest("button[data-dismiss]")?.closest(".toast").remove();
  const copier = target.closest("[data-copy]");
  if (copier) copy(copier);
});

async function copy(copier) {
  const text = copier.dataset.copy;
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else {
    // Browsers offer no clipboard to a page on plain http, such as one opened from a phone on the LAN.
    const field = Object.assign(document.createElement("textarea"), { className: "unseen", value: text });
    copier.after(field);
    field.select();
    document.execCommand("copy");
    field.remove();
    copier.focus();
  }
  copier.dataset.label ??= copier.textContent;
  copier.textContent = copier.dataset.copied;
  setTimeout(() => (copier.textContent = copier.dataset.label), 2000);
}

// A large change commits in batches, and its record says how far it has come.
document.addEventListener("submit", async ({ target: form }) => {
  if (!form.dataset.progress || form.classList.contains("is-working")) return;
  form.classList.add("is-working");
  form.addEventListener("htmx:afterRequest", () => form.classList.remove("is-working"), { once: true });
  const bar = form.querySelector(".working");
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, 600));
    if (!form.isConnected || !form.classList.contains("is-working")) return;
    const progress = await fetch(form.dataset.progress).then((reply) => reply.json()).catch(() => ({}));
    if (progress.planned) Object.assign(bar, { max: progress.planned, value: progress.written });
  }
});
