// The keyboard: a list is one stop for Tab, arrows move within it, and the focus stays put through a swap.

(() => {
  const LISTS = "[data-list], .views, .toolbar, .confirmation-body, .groups, .rule-list, .rule-kinds, tbody, #block";
  const LINES = "li, tr, .pinnable";
  const CONTROLS = "a[href], button:enabled, [type=checkbox], summary";

  // The outermost, since a list can have others within it.
  function listOf(element) {
    const list = element.closest(LISTS);
    return list && (listOf(list.parentElement) ?? list);
  }

  const isUsable = (control) => control.checkVisibility() && !control.closest("[popover], [inert]");
  const controlsIn = (element) => [...element.querySelectorAll(CONTROLS)].filter(isUsable);

  function linesOf(list) {
    return [...Map.groupBy(controlsIn(list), (control) => control.closest(LINES) ?? control).values()];
  }

  const lastFocused = new WeakMap();

  function stopOf(list, controls) {
    if (controls.includes(lastFocused.get(list))) return lastFocused.get(list);
    const [firstLine = []] = linesOf(list);
    return firstLine.find((control) => control.matches("button")) ?? firstLine[0];
  }

  // Done as Tab is pressed, so that no swap has to remember it.
  function leaveOneStopInEachList() {
    for (const list of new Set([...document.querySelectorAll(LISTS)].map((list) => listOf(list)))) {
      const controls = controlsIn(list);
      const stop = stopOf(list, controls);
      for (const control of controls) control.tabIndex = control === stop ? 0 : -1;
    }
  }

  function neighbour(lines, control, key) {
    const row = lines.findIndex((line) => line.includes(control));
    const all = lines.flat();
    if (key === "ArrowLeft") return all[all.indexOf(control) - 1];
    if (key === "ArrowRight") return all[all.indexOf(control) + 1];
    const line = lines[{ ArrowUp: row - 1, ArrowDown: row + 1, Home: 0, End: lines.length - 1 }[key]];
    const isAlike = (other) => other.tagName === control.tagName && other.className === control.className;
    return line?.find(isAlike) ?? line?.[0];
  }

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Tab") return leaveOneStopInEachList();
    const isMove = /^(Arrow|Home|End)/.test(key) && !(event.altKey || event.ctrlKey || event.metaKey);
    const menu = target.closest("[popover]");
    if (!isMove || !target.matches(CONTROLS) || !(menu || listOf(target))) return;
    event.preventDefault();
    const lines = menu ? [...menu.querySelectorAll(CONTROLS)].map((one) => [one]) : linesOf(listOf(target));
    neighbour(lines, target, key)?.focus();
  });

  // The message's Undo can be many stops away from the line that keeps the focus.
  document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
    const isTyping = target.matches("textarea, input:not([type=checkbox])");
    if (key === "z" && (ctrlKey || metaKey) && !isTyping && !dialog.open) messages.querySelector(".undo button")?.click();
  });

  function enterMenu({ target, newState }) {
    const byKeyboard = document.activeElement.matches(":focus-visible");
    if (newState === "open" && byKeyboard && target.popover) target.querySelector(CONTROLS)?.focus();
  }
  document.addEventListener("toggle", enterMenu, { capture: true });

  document.addEventListener("focusin", ({ target }) => {
    const list = isUsable(target) && target.matches(CONTROLS) ? listOf(target) : null;
    document.getElementById("list-keys").hidden = !(list && target.matches(":focus-visible"));
    if (!list) return;
    if (!target.hasAttribute("aria-describedby")) target.setAttribute("aria-describedby", "list-keys");
    lastFocused.set(list, target);
  });

  // A write replaces the page. The focus goes back to its line, or to the line that has taken its place.
  let origin = null;

  document.addEventListener("htmx:confirm", ({ detail: { elt, verb } }) => {
    if (verb !== "post" || elt.matches("main, dialog *, [data-background]")) return;
    const line = elt.closest(LINES);
    const lines = [...main.querySelectorAll(LINES)];
    origin = line && { id: line.id, place: lines.indexOf(line) };
  });

  document.body.addEventListener("changed", () => {
    const focused = document.activeElement;
    if (focused && focused !== document.body && !dialog.contains(focused)) return;
    const lines = [...main.querySelectorAll(LINES)];
    const line = origin && (lines.find(({ id }) => id && id === origin.id) ?? lines[origin.place] ?? lines.at(-1));
    const controls = line ? controlsIn(line) : [];
    const control = controls.find((one) => one.matches("button")) ?? controls[0];
    (control ?? (messages.children.length ? messages : main)).focus({ preventScroll: true });
  });
})();
