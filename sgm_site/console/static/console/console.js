for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    await navigator.clipboard?.writeText(source.textContent);
    button.lastElementChild.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
}
