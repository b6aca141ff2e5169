// A page never waits for Discord. One that lacked names comes with a link that fetches some of them.
// This follows the link, requests the page again, and replaces only the parts marked data-named.

(() => {
  const MOST_ROUNDS = 40;
  const latestRequestFor = new WeakMap();
  let swapCount = 0;
  let queue = Promise.resolve();

  const parse = (html) => new DOMParser().parseFromString(html, "text/html");
  const linkIn = (content) => content.querySelector("a[data-missing-names]")?.getAttribute("href");

  async function fillNames(link, requestAgain, isStillShown) {
    for (let round = 0; link && round < MOST_ROUNDS && isStillShown(); round++) {
      const reply = await fetch(link, { headers: { Accept: "application/json" } });
      if (!(await reply.json()).answered || !isStillShown()) return;
      const swapsBefore = swapCount;
      const fresh = parse(await (await requestAgain()).text());
      // What was swapped in meanwhile may be newer than this, so the next round asks once more.
      if (swapCount !== swapsBefore) continue;
      replaceNamedParts(fresh);
      link = linkIn(fresh);
    }
  }

  function replaceNamedParts(fresh) {
    for (const part of document.querySelectorAll("[data-named]")) {
      const named = fresh.querySelector(`[data-named="${CSS.escape(part.dataset.named)}"]`);
      if (!named || !part.isConnected || named.isEqualNode(part)) continue;
      part.replaceChildren(...named.cloneNode(true).childNodes);
      htmx.process(part);
    }
  }

  // One at a time, since all share the bot's few calls. After a failure the names stay marked as unknown.
  function enqueue(link, requestAgain, isStillShown) {
    if (link) queue = queue.then(() => fillNames(link, requestAgain, isStillShown)).catch(() => {});
  }

  const requestThePage = () => fetch(location.href);

  document.addEventListener("htmx:beforeSwap", ({ detail: { xhr, target, requestConfig, shouldSwap } }) => {
    if (!shouldSwap) return;
    swapCount += 1;
    latestRequestFor.set(target, xhr);
    if (!xhr.responseText.includes("data-missing-names")) return;

    const { verb, headers, formData } = requestConfig;
    const content = parse(xhr.responseText);
    const isStillShown = () => latestRequestFor.get(target) === xhr;
    const isConfirmed = formData.has("reviewed") && !formData.has("list_page");
    let requestAgain = requestThePage;
    if (verb === "get") {
      requestAgain = () => fetch(xhr.responseURL, { headers });
    } else if (content.querySelector("form.confirmation") && !isConfirmed) {
      // Asking for a confirmation changes nothing, so this is the one post that is safe to repeat.
      const body = new URLSearchParams([...formData]);
      requestAgain = () => fetch(xhr.responseURL, { method: "POST", headers, body });
    }
    enqueue(linkIn(content), requestAgain, isStillShown);
  });

  enqueue(linkIn(document), requestThePage, () => true);
})();
