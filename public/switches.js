// The lab's switches under the checkout. Each is kept as a cookie, for the server to act on.

const switches = /** @type {NodeListOf<HTMLInputElement>} */ (
  document.querySelectorAll(".switches input")
);

/** @param {string} name */
const isOn = (name) => document.cookie.split("; ").includes(`${name}=1`);

function show() {
  for (const input of switches) input.checked = isOn(input.name);
}

for (const input of switches) {
  input.disabled = false;
  input.addEventListener("change", () => {
    const expiry = input.checked ? "" : "; max-age=0";
    // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs a secure context
    document.cookie = `${input.name}=1; path=/; samesite=strict${expiry}`;
  });
}
show();

const checkout = /** @type {HTMLElement} */ (document.querySelector(".checkout"));

// The server turns "Drop the next response" off as it drops one, and the form's status then changes.
new MutationObserver(show).observe(checkout, { subtree: true, attributes: true });

// A form that never hears of a submit can't guard it, so the browser sends each one itself.
checkout.addEventListener(
  "submit",
  (event) => isOn("lab_no_button_guard") && event.stopPropagation(),
  { capture: true },
);
