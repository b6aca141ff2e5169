"""Checks the page that is open with axe-core, and that it does not scroll sideways."""

from axe_playwright_python.base import AXE_SCRIPT

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 800}

_RULES_ABOUT_COLOUR = ["color-contrast", "link-in-text-block"]

# The rest of axe's report is large, and slow to hand over.
_FAULTS = """async (runOnly) => {
  while (document.querySelector(".htmx-request")) await new Promise((resolve) => setTimeout(resolve, 20));
  const report = await axe.run({runOnly: runOnly ?? undefined, resultTypes: ["violations"], preload: false});
  const found = report.violations.map((fault) => `${fault.id}: ${fault.nodes[0].html.slice(0, 120)}`);
  const widths = [...document.querySelectorAll("html, dialog")].map((part) => part.scrollWidth);
  if (Math.max(...widths) > innerWidth) found.push("scrolls sideways");
  return found;
}"""


def faults(page, rules=None):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    return page.evaluate(_FAULTS, rules)


def faults_in_light_and_dark(page):
    page.emulate_media(color_scheme="dark")
    in_dark = faults(page, _RULES_ABOUT_COLOUR)
    page.emulate_media(color_scheme="light")
    return faults(page) + in_dark


def faults_on_a_dark_desktop_and_a_light_phone(page):
    """Leaves the page as the phone has it."""
    found = []
    for scheme, size, rules in (("dark", DESKTOP, _RULES_ABOUT_COLOUR), ("light", PHONE, None)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        found += [f"{scheme}: {fault}" for fault in faults(page, rules)]
    return found
