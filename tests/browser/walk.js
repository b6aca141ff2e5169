// What test_walk.py adds to each page.

// The page checks for news every five seconds, and the walk cannot wait that long.
const realSetTimeout = setTimeout;
window.setTimeout = (run, wait, ...rest) => realSetTimeout(run, wait === 5000 ? 400 : wait, ...rest);

// Two presses in quick succession would count as a double click, unless Tab comes between them.
window.forgetTheLastPress = () => dispatchEvent(new KeyboardEvent("keydown", { key: "Tab" }));

window.shownAndFresh = async () => {
  const load = async (address) => (await fetch(address)).text();
  const fresh = new DOMParser().parseFromString(await load(location.href), "text/html");
  for (const later of fresh.querySelectorAll("main [hx-get*=totals]")) {
    later.innerHTML = await load(later.getAttribute("hx-get"));
  }

  // Ticks are no part of an address, nor is an item that has ended, nor the present time.
  const LEFT_OUT = "output, [data-elsewhere], [inert], .time-form, [name=csrfmiddlewaretoken]";
  function* facts(node) {
    if (node.nodeType === Node.TEXT_NODE && node.data.trim()) yield node.data.trim();
    if (node.nodeType !== Node.ELEMENT_NODE || node.matches(LEFT_OUT)) return;
    if (node.matches("time")) return yield node.dateTime;
    if (node.matches("input, select")) yield `${node.name}=${node.value.trim()}`;
    if (node.matches("a")) yield `${node.getAttribute("href")} ${node.getAttribute("aria-current")}`;
    // The Inbox keeps its items in the order in which they came.
    if (node.matches("[data-steady]")) {
      const items = [...node.querySelectorAll(":scope > ul > li")].sort((a, b) => a.id.localeCompare(b.id));
      for (const item of items) yield* facts(item);
      return;
    }
    for (const child of node.childNodes) yield* facts(child);
  }
  return [document, fresh].map((page) => [...facts(page.querySelector("main"))]);
};
