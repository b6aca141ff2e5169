// Lists: ticks that survive paging, and parts of a page that follow its filters and pick up news.

(() => {
  // A tick is a checkbox whose data-tick names its line, and which belongs to the form that has data-ticks.
  // That form's value names the list. Ticks are kept for one list at a time, as [name, value] by line.
  const STORE = "conditioning-ticks";

  const tickForm = () => document.querySelector("form[data-ticks]");
  const boxes = () => [...document.querySelectorAll("[data-tick]")];

  function savedTicks(form) {
    const saved = JSON.parse(sessionStorage.getItem(STORE));
    return new Map(saved?.list === form.dataset.ticks ? saved.ticks : []);
  }

  function showTicks() {
    const form = tickForm();
    if (!form) return;
    const elsewhere = savedTicks(form);
    const total = elsewhere.size;
    for (const box of boxes()) box.checked = elsewhere.delete(box.dataset.tick);

    for (const field of form.querySelectorAll("[data-elsewhere]")) field.remove();
    for (const [name, value] of elsewhere.values()) {
      const field = Object.assign(document.createElement("input"), { type: "hidden", name, value });
      field.dataset.elsewhere = "";
      form.append(field);
    }
    const count = form.querySelector("output");
    count.textContent = `${count.dataset.label} ${total}`;

    for (const all of document.querySelectorAll("[data-tick-all]")) {
      const tickedHere = total - elsewhere.size;
      all.checked = tickedHere > 0 && tickedHere === boxes().length;
      all.indeterminate = tickedHere > 0 && !all.checked;
    }
  }

  function forgetTicks() {
    sessionStorage.removeItem(STORE);
    showTicks();
  }

  document.addEventListener("change", ({ target }) => {
    if (!target.matches("[data-tick], [data-tick-all]")) return;
    const form = tickForm();
    const ticks = savedTicks(form);
    for (const box of target.matches("[data-tick]") ? [target] : boxes()) {
      if (target.checked) ticks.set(box.dataset.tick, [box.name, box.value]);
      else ticks.delete(box.dataset.tick);
    }
    sessionStorage.setItem(STORE, JSON.stringify({ list: form.dataset.ticks, ticks: [...ticks] }));
    showTicks();
  });

  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-untick]")) forgetTicks();
  });

  // Ticks are used up by the change that they began, and by no other.
  let ticksAreInUse = false;

  document.addEventListener("htmx:confirm", ({ detail: { elt, verb } }) => {
    // The menu has done its job.
    elt.closest("[popover]:popover-open")?.hidePopover();
    // A write that had to wait its turn is sent from main.
    if (verb === "post" && !elt.matches("main, dialog *")) ticksAreInUse = !!elt.closest("[data-ticks]");
  });
  document.body.addEventListener("changed", () => ticksAreInUse && forgetTicks());
  document.addEventListener("htmx:afterSettle", showTicks);
  addEventListener("pageshow", showTicks);

  // A change made on a group's own page is answered with the list that it was opened from.
  document.addEventListener("htmx:afterSwap", ({ target, detail: { xhr, requestConfig } }) => {
    const wasRedirected = xhr.responseURL !== new URL(requestConfig.path, location).href;
    if (target.id === "main" && wasRedirected) history.replaceState(history.state, "", xhr.responseURL);
  });

  // An element with data-live holds a digest of what it shows. The server answers 204 while that holds.
  const SECONDS_BETWEEN_CHECKS = 5;
  let swaps = 0;
  document.addEventListener("htmx:afterSwap", ({ target, detail: { xhr } }) => {
    if (target.matches("#main, [data-filters]")) swaps++;
    if (target.matches("[data-filters]")) refreshParts(xhr.responseText);
  });

  // Each check can make the dashboard ask Discord about the reader, so a forgotten page rests until it is used.
  const MINUTES_BEFORE_RESTING = 30;
  let lastUsedAt = Date.now();
  for (const sign of ["pointermove", "pointerdown", "keydown", "scroll", "focus", "visibilitychange"]) {
    addEventListener(sign, () => (lastUsedAt = Date.now()), { passive: true });
  }
  const isResting = () => Date.now() - lastUsedAt > MINUTES_BEFORE_RESTING * 60_000;

  function isBusy() {
    const inUse = "dialog[open], :popover-open, .htmx-request:not([data-background]), .is-ahead, main :active";
    // News would put a raid's ticks back as they were.
    const hasTicked = [...document.querySelectorAll(".accounts input")].some((box) => box.checked !== box.defaultChecked);
    return hasTicked || document.hidden || document.querySelector(inUse) || !getSelection().isCollapsed;
  }

  // What tells a control from its neighbours. A group's address is left out, since a repeat changes it.
  function identityOf(control) {
    const address = control.getAttribute("href")?.replace(/groups\/\d+/, "") ?? control.getAttribute("formaction");
    const label = control.getAttribute("aria-label") ?? control.textContent;
    const subject = control.form?.querySelector("[name=actor], [name=group]")?.value;
    return JSON.stringify([control.tagName, address, label, subject]);
  }

  // The control that has the focus, as it is in `fresh`. If it is gone, its line's first link or else null.
  function twinIn(fresh, focused) {
    const anchor = focused.closest("[id]");
    const freshAnchor = anchor.id === fresh.id ? fresh : fresh.querySelector(`#${CSS.escape(anchor.id)}`);
    if (!freshAnchor || anchor === focused) return freshAnchor;
    const twin = [...freshAnchor.querySelectorAll("a, button")].find((one) => identityOf(one) === identityOf(focused));
    return twin ?? (freshAnchor.matches("li") ? freshAnchor.querySelector("a") : null);
  }

  function replaceKeepingFocus(part, fresh) {
    const hasFocus = part.contains(document.activeElement);
    const twin = hasFocus ? twinIn(fresh, document.activeElement) : null;
    part.replaceChildren(...fresh.childNodes);
    htmx.process(part);
    // The buttons for ticked groups are hidden, and so cannot take the focus, until the ticks are back.
    showTicks();
    if (hasFocus) (twin ?? document.getElementById("main")).focus({ preventScroll: true });
  }

  // Whatever can differ between two loads of a list's page is in an element with data-part. The search box is
  // not, since replacing it would end a word that is being composed and close a phone's keyboard.
  function refreshParts(html) {
    const fresh = new DOMParser().parseFromString(html, "text/html");
    for (const part of document.querySelectorAll("[data-part]")) {
      const freshPart = fresh.getElementById(part.id);
      if (!freshPart) return location.reload(); // It has become another kind of page.
      if (part.matches("[data-steady]:has(> ul)")) refreshSteadily(part, freshPart);
      else if (!freshPart.isEqualNode(part)) replaceKeepingFocus(part, freshPart);
    }
  }

  // Each item keeps its place, even one that has ended, and new ones come last.
  function refreshSteadily(part, fresh) {
    const list = part.querySelector("ul");
    const arrivals = new Map([...fresh.querySelectorAll(":scope > ul > li")].map((item) => [item.id, item]));
    for (const item of list.children) {
      const twin = arrivals.get(item.id);
      arrivals.delete(item.id);
      item.inert = !twin;
      item.dataset.ended = part.dataset.steady;
      twin?.querySelector("details")?.toggleAttribute("open", !!item.querySelector("details[open]"));
      if (!twin || twin.innerHTML === item.innerHTML) continue;
      item.style.minHeight = `${item.getBoundingClientRect().height}px`;
      replaceKeepingFocus(item, twin);
    }
    list.append(...arrivals.values());
    htmx.process(list);
  }

  async function pickUpNews() {
    const live = document.querySelector("[data-live]");
    if (!live || isBusy() || isResting()) return;
    const [address, swapsBefore] = [location.href, swaps];
    const reply = await fetch(address, { headers: { "HX-Request": "true", "X-Shown": live.dataset.live } });
    if (reply.status !== 200) return;
    const html = await reply.text();
    if (isBusy() || address !== location.href || swaps !== swapsBefore) return;
    refreshParts(html);
    document.body.dispatchEvent(new Event("news"));
  }

  async function keepChecking() {
    // A failed check is not worth a message: the next one is due soon.
    await pickUpNews().catch(() => {});
    setTimeout(keepChecking, SECONDS_BETWEEN_CHECKS * 1000);
  }
  setTimeout(keepChecking, SECONDS_BETWEEN_CHECKS * 1000);
})();
