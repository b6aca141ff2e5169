const reference = document.getElementById("reference");

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);
SwaggerUIBundle({ domNode: reference, url: reference.dataset.schema, validatorUrl: null, defaultModelsExpandDepth: 0 });

// What Swagger UI leaves out for screen readers and keyboards.
const additions = [
  [".copy-to-clipboard > button", "aria-label", reference.dataset.copy],
  ["pre.microlight", "tabindex", "0"],
  ["h3.opblock-tag, .models > h4", "aria-level", "2"],
  [".opblock :is(h4, h5)", "aria-level", "3"],
];
new MutationObserver(() => {
  for (const [selector, name, value] of additions) {
    for (const element of reference.querySelectorAll(selector)) element.setAttribute(name, value);
  }
}).observe(reference, { childList: true, subtree: true });
