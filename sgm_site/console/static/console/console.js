for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    await navigator.clipboard?.writeText(source.textContent);
    button.lastElementChild.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
}

// Unfold's sidebar has icons that read as words, and menus that open only by mouse.
for (const icon of document.querySelectorAll("#nav-sidebar .material-symbols-outlined")) icon.ariaHidden = "true";
for (const opener of document.querySelectorAll("#nav-sidebar :is(div, a)[x-on\\:click]")) {
  Object.assign(opener, { role: "button", tabIndex: 0 });
  opener.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && opener.click());
}

// On a narrow screen the sidebar opens over the page, and comes before its button in the order of tabbing.
document.querySelector(".top .menu")?.addEventListener("click", () => {
  requestAnimationFrame(() => document.querySelector("#nav-sidebar-apps a[href]").focus());
});

// A second click would make the browser drop the first answer, which may hold a secret that is shown only once.
// The hold ends by itself, since a download leaves the page in place, and with Escape, which stops the request.
const HOLD_MILLISECONDS = 60_000;
let held = null;
addEventListener("submit", (event) => {
  if (event.target.matches(".filters, [data-repeatable]") || event.defaultPrevented) return;
  if (held?.form === event.target && Date.now() < held.until) return event.preventDefault();
  held = { form: event.target, until: Date.now() + HOLD_MILLISECONDS };
});
addEventListener("keydown", (event) => event.key === "Escape" && (held = null));
addEventListener("pageshow", () => (held = null));

// Going back must not show a secret again: it may have been rotated or revoked since.
addEventListener("pagehide", () => {
  document.querySelector("[data-secret]")?.replaceChildren("It is no longer shown.");
});
