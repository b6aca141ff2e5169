// Makes a double click count once, on every control.
//
// A first click often puts something else under the pointer: a confirmation, Undo, the next person's Revoke,
// or a whole new page. This script is not deferred, so that it is listening before such a page can be clicked.

(() => {
  const DOUBLE_CLICK_MS = 600;
  const SAME_SPOT_PX = 20;
  // How long a plain form waits for its page before it can be sent again.
  const SENDING_MS = 10_000;
  const STORAGE_KEY = "conditioning-last-press";

  let lastPress = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  let lastControl = null;

  function controlAt(target) {
    const control = target.closest("a, button, input, label, select, summary");
    return control?.control ?? control;
  }

  function pressOf(event, control) {
    const time = performance.timeOrigin + event.timeStamp;
    if (event.detail > 0) return { time, x: event.clientX, y: event.clientY };
    // A press by keyboard has no position of its own.
    const box = control.getBoundingClientRect();
    return { time, x: box.x + box.width / 2, y: box.y + box.height / 2 };
  }

  function followsLastPress(press) {
    if (!lastPress || Math.abs(press.time - lastPress.time) > DOUBLE_CLICK_MS) return false;
    return Math.hypot(press.x - lastPress.x, press.y - lastPress.y) <= SAME_SPOT_PX;
  }

  function remember(press) {
    lastPress = press;
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(press));
  }

  function ignore(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  function onClick(event) {
    const control = controlAt(event.target);
    if (!control) return;
    const press = pressOf(event, control);
    // Paging quickly is deliberate, and harmless.
    const isPaging = control.matches("a[rel=next], a[rel=prev]");
    if (followsLastPress(press) && control !== lastControl && !isPaging) ignore(event);
    else lastControl = control;
    remember(press);
  }

  // Sending a form again would drop the first answer, and with it a new session or a link shown only once.
  // htmx has cancelled the events of its own forms by now, and app.js looks after those.
  const sentAt = new Map();

  function onSubmit(event) {
    if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
    if (event.timeStamp - sentAt.get(event.target) < SENDING_MS) event.preventDefault();
    else sentAt.set(event.target, event.timeStamp);
  }

  window.addEventListener("click", onClick, { capture: true });
  window.addEventListener("submit", onSubmit);
  window.addEventListener("pageshow", () => sentAt.clear());
  window.addEventListener("keydown", (event) => {
    if (event.key === "Tab") remember(null);
  });
})();
