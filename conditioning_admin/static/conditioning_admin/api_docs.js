const reference = document.getElementById("reference");

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);
SwaggerUIBundle({ domNode: reference, url: reference.dataset.schema, validatorUrl: null, deepLinking: false });
