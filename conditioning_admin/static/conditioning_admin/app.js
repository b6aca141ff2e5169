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

// The dialog covers the page's alert, and closing it would lose what was typed there.
const problemBox = () => (dialog.open && dialog.querySelector("[data-problem]")) || alertBox;

function showProblem(text, { isUnknown = false } = {}) {
  const toast = problemToast.content.cloneNode(true);
  toast.querySelector("[data-text]").textContent = text;
  if (!isUnknown) toast.querySelector("[data-if-unknown]")?.remove();
  messages.replaceChildren();
  problemBox().replaceChildren(toast);
}

function showNoAnswer(requestConfig) {
  if (!isWrite(requestConfig)) return showProblem(problemToast.dataset.failed);
  // A write whose answer is lost may well have happened. A dialog's form counts once, however often it is sent.
  showProblem(dialog.open ? problemToast.dataset.again : problemToast.dataset.unknown, { isUnknown: true });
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

// Writes and searches go one at a time. Each is answered with the whole page, so of two at once the older page
// could arrive last, or one could take away the form that the other is waiting in.
const PAUSE_IN_TYPING_MS = 200;
const waitingWrites = [];
let current = null;
let typingTimer = null;

const formOf = (elt) => elt.form ?? elt.closest("form");
const isSearch = ({ elt }) => elt.hasAttribute("data-filters");
// Filters are ahead from when they are edited until their list is asked for.
const filtersAhead = () => document.querySelector("[data-filters].is-ahead");

document.addEventListener("input", ({ target }) => {
  if (!target.closest("[data-filters]")) return;
  target.form.classList.add("is-ahead");
  clearTimeout(typingTimer);
  typingTimer = setTimeout(sendNext, PAUSE_IN_TYPING_MS);
});

document.addEventListener("htmx:confirm", (event) => {
  const { elt, path, triggeringEvent } = event.detail;
  if (isSearch(event.detail) && current) {
    event.preventDefault();
    elt.classList.add("is-ahead");
  }
  if (!isWrite(event.detail) || !(current || filtersAhead())) return;
  event.preventDefault();
  const form = formOf(elt);
  if (!form || [current, ...waitingWrites].some((write) => write?.form === form)) return;
  // The form itself may have been replaced by the time its turn comes.
  const values = new FormData(form, elt === form ? triggeringEvent?.submitter : elt);
  waitingWrites.push({ form, path, values });
  sendNext();
});

// "All matching" means what the filters say now, which may be more than they did when its button was drawn.
document.addEventListener("htmx:configRequest", ({ detail: { formData } }) => {
  const filters = document.querySelector("[data-filters]");
  if (!filters || !formData.has("matching") || formData.has("reviewed")) return;
  for (const [name, value] of new FormData(filters)) formData.set(name, value);
});

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (isSearch(requestConfig)) elt.classList.remove("is-ahead");
  else if (!isWrite(requestConfig)) return;
  current = { form: formOf(elt) };
  xhr.addEventListener("loadend", () => {
    current = null;
    // A confirmation or a failure needs reading before anything else is done.
    if ((dialog.open && isWrite(requestConfig)) || problemBox().hasChildNodes()) waitingWrites.length = 0;
    sendNext();
  });
});

function sendNext() {
  if (current) return;
  if (filtersAhead()) return htmx.trigger(filtersAhead(), "submit");
  const next = waitingWrites.shift();
  if (!next) return;
  htmx.ajax("post", next.path, { source: next.form.isConnected ? next.form : main, target: main, values: next.values });
}

// Swaps

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target, requestConfig } = detail;
  // This answer would put the menus back as they were. The next is about to be asked for.
  if (isSearch(requestConfig) && filtersAhead()) detail.shouldSwap = false;
  // Parts that load later are empty at first, and a shorter page would pull the scroll position up.
  if (target === main && isWrite(requestConfig)) main.style.minHeight = `${scrollY + innerHeight - main.offsetTop}px`;
});

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (target === dialog) {
    if (!dialog.open) dialog.showModal();
    document.getElementById("dialog-title")?.focus();
  } else if (target === main && isWrite(detail.requestConfig)) {
    dialog.close();
    document.body.dispatchEvent(new Event("changed"));
  }
});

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
