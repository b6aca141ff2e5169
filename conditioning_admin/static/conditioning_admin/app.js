// Everything here is an enhancement: each page also works without it.

const dialog = document.getElementById("dialog");
const alertBox = document.getElementById("alert");
const messages = document.getElementById("messages");

function button(label, action) {
  const made = Object.assign(document.createElement("button"), { className: "small", textContent: label });
  made.addEventListener("click", action);
  return made;
}

function showProblem(text) {
  const toast = Object.assign(document.createElement("div"), { className: "toast error" });
  toast.append(
    Object.assign(document.createElement("p"), { textContent: text || alertBox.dataset.failed }),
    button(alertBox.dataset.reload, () => location.reload()),
    button(alertBox.dataset.dismiss, () => toast.remove()),
  );
  dialog.close(); // It would cover the alert.
  messages.replaceChildren();
  alertBox.replaceChildren(toast);
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "get") return;
  // Keeps empty filters out of the address bar.
  for (const [name, value] of [...detail.formData]) if (value === "") detail.formData.delete(name);
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, elt } }) => {
  if (elt.hasAttribute("data-background")) return;
  const isText = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  const isSwapped = xhr.status < 400 || ([409, 422].includes(xhr.status) && !isText);
  if (isSwapped) alertBox.replaceChildren();
  else showProblem(isText ? xhr.responseText : "");
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, ({ detail }) => {
    if (!detail.elt.hasAttribute("data-background")) showProblem("");
  });
}

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (target === dialog) {
    if (!dialog.open) dialog.showModal();
    document.getElementById("dialog-title")?.focus();
  } else if (target.id === "main" && detail.requestConfig.verb === "post") {
    dialog.close();
    if ([document.body, null].includes(document.activeElement) || dialog.contains(document.activeElement)) {
      (messages.children.length ? messages : target).focus({ preventScroll: true });
    }
    document.body.dispatchEvent(new Event("changed"));
  }
});

document.addEventListener("click", async (event) => {
  const { target } = event;
  if (target.closest("dialog [data-close]")) {
    event.preventDefault();
    dialog.close();
  }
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

document.addEventListener("change", ({ target }) => {
  const form = target.closest(".selection");
  if (!form) return;
  const boxes = [...form.querySelectorAll("[name=group]")];
  if (target.matches("[data-select-all]")) for (const box of boxes) box.checked = target.checked;
  const ticked = boxes.filter((box) => box.checked).length;
  Object.assign(form.querySelector("[data-select-all]"), {
    checked: ticked === boxes.length,
    indeterminate: ticked > 0 && ticked < boxes.length,
  });
  form.querySelector("[data-selected-count]").textContent = `(${ticked})`;
});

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

// A page never waits for Discord. It is fetched again as names arrive, and only its named parts are replaced.
let isFillingNames = false;

async function fillNames() {
  if (isFillingNames) return;
  isFillingNames = true;
  try {
    let link = document.querySelector("a[data-missing-names]");
    for (let round = 0; link && round < 40; round++) {
      const reply = await fetch(link.href, { headers: { Accept: "application/json" } });
      if (!(await reply.json()).answered) break;
      const address = location.href;
      const fresh = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
      if (address === location.href) replaceNamedParts(fresh);
      link = fresh.querySelector("a[data-missing-names]");
    }
  } catch {
    // The names stay marked as unknown.
  } finally {
    isFillingNames = false;
  }
}

function replaceNamedParts(fresh) {
  for (const part of document.querySelectorAll("[data-named]")) {
    const named = fresh.querySelector(`[data-named="${CSS.escape(part.dataset.named)}"]`);
    if (named && !named.isEqualNode(part)) part.replaceChildren(...named.cloneNode(true).childNodes);
  }
}

document.addEventListener("htmx:load", ({ target }) => {
  if (target.querySelector?.("[data-missing-names]")) fillNames();
});
